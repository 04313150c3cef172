# Figure 4 of Fei et al. (2023): accuracy against FLOPs, for 200 epochs of GAN-MAE and about 800 of MAE.
# It trains ViT-B on ImageNet. Needs 8 GPUs.
# Give the folder that contains train/ and val/ with --set config.data=FOLDER.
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
resources: {gpus: 8} # a batch of 4,096 is 2 passes of 256 images on each GPU. For fewer GPUs: --set resources.gpus=N
cpu_alternative: gan_mae_figure4_cpu
