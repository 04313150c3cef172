# Figure 10 of Tran et al. (2019), first row: the weight of the MS task in the generator,
# for the ResNet on CIFAR-10. Needs a GPU.
trainer: gan
config:
  data: cifar10
  architecture: resnet
  method: distgan
  task: ms
  features: inception
search:
  lambda_g: [0, 0.01, 0.05, 0.1, 0.3]
include: [{task: none}]
sampler: grid
steps: 300000
evaluate_every: 10000
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
