# The space that digits_curves.csv was recorded in: the quickstart's GAN, without the weight average.
trainer: gan
config:
  data: digits
  architecture: dcgan
  width: 0.25
  method: distgan
  task: ms
  features: pixels
  fake_samples: 2000
  precision: fp32
search:
  lambda_d: {low: 0.25, high: 7, log: true}
  lambda_g: {low: 0.005, high: 0.5, log: true}
  lr: {low: 0.0001, high: 0.02, log: true}
  beta1: {low: 0, high: 0.7}
  beta2: [0.9, 0.99, 0.999]
trials: 32
steps: 1200
evaluate_every: 100
asha: {grace_steps: 100, reduction_factor: 3}
confirm: {finalists: 2, seeds: 3}
