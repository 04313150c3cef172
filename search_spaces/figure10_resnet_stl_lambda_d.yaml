# Figure 10 of Tran et al. (2019), second row: the weight of the MS task in the discriminator,
# for the ResNet on STL-10. Needs a GPU.
trainer: gan
config:
  data: stl10
  architecture: resnet
  method: distgan
  task: ms
  features: inception
search:
  lambda_d: [0.25, 0.5, 1, 2, 4]
include: [{task: none}]
sampler: grid
steps: 300000
evaluate_every: 10000
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
