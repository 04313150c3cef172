# Figure 8a of Tran et al. (2019): the weight of the SS task in SSGAN's generator, compared with SSGAN with the MS task.
# Needs a GPU.
trainer: gan
config:
  data: cifar10
  architecture: resnet
  method: ssgan
  task: ss
  lambda_d: 1
  features: inception
search:
  lambda_g: [0.01, 0.2, 0.5]
include: [{task: ms}, {task: none}]
sampler: grid
steps: 300000
evaluate_every: 10000
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
