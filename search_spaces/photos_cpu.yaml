# RpGAN for your own images: the best settings that we have found, at a size that a laptop can train.
# Give the folder of images with --set config.data=FOLDER.
# The distance uses ResNet-18 features, so it is not an FID.
trainer: gan
config:
  data: photos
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
trials: 8
steps: 14000
evaluate_every: 2000
asha: {grace_steps: 2000, reduction_factor: 3}
