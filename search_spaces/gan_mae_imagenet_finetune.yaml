# The paper's fine-tuning (Table 10): ViT-B on ImageNet for 100 epochs; ViT-S takes three times the steps. Needs 8 GPUs.
# It starts from runs/gan_mae_imagenet. Name the images with --set config.data=FOLDER.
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
resources: {gpus: 8} # 1,024 = 8 × 128 images. For fewer: --set resources.gpus=N
cpu_alternative: gan_mae_quickstart_finetune
