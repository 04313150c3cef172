# Figure 7 of Tran et al. (2019): the weight of the SS task in the discriminator, with a weight of 0 in the generator.
# It also reports the linear probe's accuracy, as in Figure 7c. Needs a GPU.
trainer: gan
config:
  data: cifar10
  architecture: dcgan
  method: distgan
  task: ss
  lambda_g: 0
  probe: true
  features: inception
search:
  lambda_d: [0.5, 1, 2, 4, 7]
include: [{task: none}]
sampler: grid
steps: 300000
evaluate_every: 10000
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
