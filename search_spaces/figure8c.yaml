# Figure 8c of Tran et al. (2019): Dist-GAN with the MS task (λg = 0.1), compared with the SS task at its best weight
# (λg = 0). Needs a GPU.
trainer: gan
config:
  data: cifar10
  architecture: dcgan
  method: distgan
  task: ms
  lambda_d: 1
  features: inception
search:
  task: [ms, ss]
include: [{task: none}]
sampler: grid
steps: 300000
evaluate_every: 10000
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
