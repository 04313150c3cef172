trainer: script
config:
  command: python dcgan.py --epochs {steps} --seed {seed} --out {output}
  args: {lr: 0.0002, beta1: 0.5}
  metric: distance
search:
  args.lr: {low: 0.0001, high: 0.02, log: true}
  args.beta1: {low: 0.0, high: 0.9}
trials: 12
steps: 12
confirm: {seeds: 3}
