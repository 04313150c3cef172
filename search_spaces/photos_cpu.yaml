# The best recipe that we know for a folder of images, sized for a laptop: --set config.data=FOLDER
# Its distance is on ResNet-18 features, so it is not a FID.
trainer: gan
config:
  data: photos
  image_size: 32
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
  lr: {low: 0.001, high: 0.006, log: true}
  lr_d: {low: 0.0007, high: 0.003, log: true}
  gamma: {low: 0.003, high: 0.1, log: true}
  ema: {low: 0.02, high: 0.1, log: true}
trials: 8
steps: 12000
evaluate_every: 1500
asha: {grace_steps: 3000, reduction_factor: 3}
