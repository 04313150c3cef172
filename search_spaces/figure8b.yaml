# Figure 8b of Tran et al. (2019): the weight of the SS task in Dist-GAN's generator. Needs a GPU.
trainer: gan
config:
  data: cifar10
  architecture: dcgan
  method: distgan
  task: ss
  lambda_d: 1
  features: inception
search:
  lambda_g: [0, 0.01, 0.1, 0.3]
include: [{task: none}]
sampler: grid
steps: 300000
evaluate_every: 10000
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
