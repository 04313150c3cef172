# A small version of resnet_cifar for a laptop: narrower networks and fewer steps, and so a higher learning rate.
# The distance uses ResNet-18 features, so it is not an FID.
trainer: gan
config:
  data: cifar10
  architecture: resnet
  width: 0.125
  batch_size: 16
  method: distgan
  task: ms
  features: timm/resnet18.a1_in1k
  feature_size: 64
  real_samples: 5000
  fake_samples: 1000
search:
  lambda_d: {low: 0.05, high: 7, log: true}
  lambda_g: {low: 0.005, high: 0.5, log: true}
  lr: {low: 0.001, high: 0.006, log: true}
  beta1: {low: 0, high: 0.7}
  beta2: [0.9, 0.99, 0.999]
  ema: {low: 0.02, high: 0.1, log: true}
include: [{lr: 0.003, ema: 0.05}]
trials: 10
steps: 2700
evaluate_every: 300
asha: {grace_steps: 600, reduction_factor: 3}
confirm: {finalists: 1, seeds: 3, baseline_seeds: 4}
