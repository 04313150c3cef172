# Fine-tunes the winner of gan_mae_quickstart on the digits for 17 epochs, on the CPU.
trainer: gan_mae
config:
  data: digits
  pretrained: runs/gan_mae_quickstart
search:
  base_lr: {low: 0.004, high: 0.08, log: true}
  beta1: {low: 0.5, high: 0.95}
  beta2: [0.95, 0.99, 0.999]
  layer_decay: {low: 0.5, high: 1}
trials: 8
steps: 600
evaluate_every: 100
asha: {grace_steps: 200, reduction_factor: 3}
confirm: {finalists: 1, seeds: 3, baseline_seeds: 4}
