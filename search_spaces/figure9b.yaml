# Figure 9b of Tran et al. (2019): the weight of the MS task in the discriminator. Needs a GPU.
trainer: gan
config:
  data: cifar10
  architecture: dcgan
  method: distgan
  task: ms
  lambda_g: 0.1
  features: inception
search:
  lambda_d: [0.5, 1, 2, 4, 7]
include: [{task: none}]
sampler: grid
steps: 300000
evaluate_every: 10000
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
