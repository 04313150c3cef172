# Figure 4, accuracy against FLOPs: ViT-B on ImageNet, 200 epochs of GAN-MAE and about 800 of MAE. Needs 8 GPUs.
# Name the folder that holds train and val with --set config.data=FOLDER.
trainer: gan_mae
config:
  data: imagenet
  model: base
  probe_pool: token
  probe_samples: 100000
  workers: 12 # for each GPU
  match_flops: true
search:
  adversarial: [true, false]
sampler: grid
steps: 62070
evaluate_every: 6207
resources: {gpus: 8} # 4,096 = 8 × 256 images × 2 passes. For fewer: --set resources.gpus=N
cpu_alternative: gan_mae_figure4_cpu
