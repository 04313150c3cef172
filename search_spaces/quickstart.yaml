# A complete search with a small Dist-GAN and the MS rotation task, on 8×8 digits.
# It takes minutes on two CPU cores, and downloads nothing.
trainer: gan
config:
  data: digits
  architecture: dcgan
  width: 0.25
  method: distgan
  task: ms
  features: pixels
  fake_samples: 2000
search:
  lambda_d: {low: 0.05, high: 7, log: true}
  lambda_g: {low: 0.005, high: 0.5, log: true}
  lr: {low: 0.0001, high: 0.02, log: true}
  beta1: {low: 0, high: 0.7}
  beta2: [0.9, 0.99, 0.999]
  ema: {low: 0.02, high: 0.1, log: true}
trials: 32
steps: 1200
evaluate_every: 100
asha: {grace_steps: 100, reduction_factor: 3}
confirm: {finalists: 1, seeds: 4}
