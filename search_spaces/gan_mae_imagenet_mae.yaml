# The plain MAE baseline of Fei et al. (2023): ViT-B on ImageNet for 800 epochs. Needs 8 GPUs.
# For the paper's run of 1,600 epochs, double the steps.
# Give the folder that contains train/ and val/ with --set config.data=FOLDER.
trainer: gan_mae
config:
  data: imagenet
  model: base
  probe_pool: token
  probe_samples: 100000
  workers: 12 # for each GPU
  adversarial: false
search:
  base_lr: {low: 0.00005, high: 0.0004, log: true}
  beta1: {low: 0.5, high: 0.95}
  beta2: [0.9, 0.95, 0.99]
  mask_ratio: {low: 0.6, high: 0.85}
trials: 12
steps: 248280
evaluate_every: 12414
asha: {grace_steps: 24828, reduction_factor: 3}
confirm: {finalists: 1, seeds: 3, baseline_seeds: 4}
resources: {gpus: 8} # a batch of 4,096 is 2 passes of 256 images on each GPU. For fewer GPUs: --set resources.gpus=N
cpu_alternative: gan_mae_quickstart
