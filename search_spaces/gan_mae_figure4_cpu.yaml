# A small version of Figure 4 of Fei et al. (2023): 33 epochs of GAN-MAE, and plain MAE with the same FLOPs.
# It trains a tiny ViT on the digits, and takes a minute on a CPU.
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
