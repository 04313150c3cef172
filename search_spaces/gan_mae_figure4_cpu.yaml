# Figure 4 in a minute on the CPU: a tiny ViT on the digits, 33 epochs of GAN-MAE and MAE for the same FLOPs.
trainer: gan_mae
config:
  data: digits
  model: tiny
  probe_samples: 100
  match_flops: true
search:
  adversarial: [true, false]
sampler: grid
steps: 1200
evaluate_every: 200
