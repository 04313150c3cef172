# GAN-MAE pre-training of ViT-S on CIFAR-10 for 200 epochs, with 64 patches per image. Needs a GPU.
trainer: gan_mae
config:
  data: cifar10
  model: small
  batch_size: 512
  micro_batch_size: 512
  validation_samples: 5000
  workers: 6
search:
  base_lr: {low: 0.00005, high: 0.001, log: true}
  beta1: {low: 0.5, high: 0.95}
  beta2: [0.9, 0.95, 0.99]
  mask_ratio: {low: 0.5, high: 0.9}
  adversarial_weight: {low: 0.02, high: 2, log: true}
trials: 24
steps: 17580
evaluate_every: 1465
asha: {grace_steps: 2930, reduction_factor: 3}
confirm: {finalists: 1, seeds: 4}
resources: {cpus: 7, gpus: 1}
cpu_alternative: gan_mae_quickstart
