# GAN-MAE pre-training of a tiny ViT on 8×8 digits for 33 epochs.
# It takes minutes on two CPU cores, and downloads nothing.
trainer: gan_mae
config:
  data: digits
  model: tiny
  probe_samples: 100 # ten labels per class; with all labels, even an untrained encoder scores 95%
search:
  base_lr: {low: 0.004, high: 0.04, log: true}
  beta1: {low: 0.5, high: 0.95}
  beta2: [0.9, 0.95, 0.99]
  mask_ratio: [0.25, 0.5, 0.75] # an image has four patches
  adversarial_weight: {low: 0.02, high: 1, log: true}
trials: 8
steps: 1200
evaluate_every: 200
asha: {grace_steps: 400, reduction_factor: 3}
confirm: {finalists: 1, seeds: 3, baseline_seeds: 4}
