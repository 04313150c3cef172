# Dist-GAN with the MS rotation task on CIFAR-100, with the ResNet and the training length of Tran et al. (2019).
# Needs a GPU.
trainer: gan
config:
  data: cifar100
  architecture: resnet
  method: distgan
  task: ms
  features: inception
search:
  lambda_d: {low: 0.05, high: 7, log: true}
  lambda_g: {low: 0.005, high: 0.5, log: true}
  beta1: {low: 0, high: 0.7}
  beta2: [0.9, 0.99, 0.999]
  ema: {low: 0.02, high: 0.1, log: true}
trials: 32
steps: 300000
evaluate_every: 10000
asha: {grace_steps: 30000, reduction_factor: 3}
confirm: {finalists: 1, seeds: 4, also: {real_samples: 50000, fake_samples: 50000}}
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: resnet_cifar_cpu
