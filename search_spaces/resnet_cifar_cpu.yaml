# resnet_cifar's search, narrow and short enough for a laptop. It shows that the path works; the images stay blobs.
# Its distance is on ResNet-18 features, so it is not a FID.
trainer: gan
config:
  data: cifar10
  architecture: resnet
  width: 0.0625
  batch_size: 32
  method: distgan
  task: ms
  features: timm/resnet18.a1_in1k
  feature_size: 64
  real_samples: 5000
  fake_samples: 500
search:
  lambda_d: {low: 0.05, high: 7, log: true}
  lambda_g: {low: 0.005, high: 0.5, log: true}
  beta1: {low: 0, high: 0.7}
  beta2: [0.9, 0.99, 0.999]
  ema: {low: 0.02, high: 0.1, log: true}
trials: 12
steps: 600
evaluate_every: 100
asha: {grace_steps: 100, reduction_factor: 3}
confirm: {finalists: 1, seeds: 3}
