# Figure 7: the weight of the SS task in D, with none in G, and the probe of Figure 7c. Needs a GPU.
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
