# The space that photos_curves.csv was recorded in: photos_cpu at a quarter of its length, on CIFAR-10's first 500 horses.
trainer: gan
config:
  data: horses
  flip: true
  method: rpgan
  architecture: light
  lr: 0.004
  lr_d: 0.002
  features: timm/resnet18.a1_in1k
  feature_size: 64
  real_samples: 5000
  fake_samples: 1000
search:
  lr: {low: 0.002, high: 0.007, log: true}
  lr_d: {low: 0.001, high: 0.003, log: true}
  gamma: {low: 0.002, high: 0.06, log: true}
  ema: {low: 0.02, high: 0.1, log: true}
steps: 3500
evaluate_every: 500
trials: 8
