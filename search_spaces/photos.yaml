# RpGAN for your own images: the settings of photos_cpu, with networks twice as wide and much longer training.
# Give the folder of images with --set config.data=FOLDER. Needs a GPU.
trainer: gan
config:
  data: photos
  flip: true
  method: rpgan
  architecture: light
  width: 0.5
  batch_size: 32
  lr: 0.002
  lr_d: 0.001
  features: inception
search:
  width: [0.5, 1]
  lr: {low: 0.0003, high: 0.005, log: true}
  lr_d: {low: 0.0002, high: 0.003, log: true}
  gamma: {low: 0.002, high: 0.3, log: true}
  ema: {low: 0.02, high: 0.1, log: true}
trials: 24
steps: 100000
evaluate_every: 5000
asha: {grace_steps: 10000, reduction_factor: 3}
confirm: {finalists: 1, seeds: 3, baseline_seeds: 4}
resources: {cpus: 2, gpus: 0.5}
cpu_alternative: photos_cpu
