# Fine-tuning as in Table 10 of Fei et al. (2023): ViT-B on ImageNet for 100 epochs. Needs 8 GPUs.
# It starts from the best encoder in runs/gan_mae_imagenet. For ViT-S, use three times as many steps.
# Give the folder that contains train/ and val/ with --set config.data=FOLDER.
trainer: gan_mae
config:
  data: imagenet
  pretrained: runs/gan_mae_imagenet
  model: base # must match the encoder
  workers: 12 # for each GPU
search:
  base_lr: {low: 0.0002, high: 0.002, log: true}
  beta1: {low: 0.8, high: 0.95}
  beta2: [0.95, 0.99, 0.999]
  layer_decay: {low: 0.55, high: 0.85}
  drop_path: {low: 0, high: 0.3}
trials: 12
steps: 124140
evaluate_every: 6207
asha: {grace_steps: 12414, reduction_factor: 3}
confirm: {finalists: 1, seeds: 3, baseline_seeds: 4}
resources: {gpus: 8} # a batch of 1,024 is 128 images on each GPU. For fewer GPUs: --set resources.gpus=N
cpu_alternative: gan_mae_quickstart_finetune
