trainer: plugin:SmallGanConfig
search:
  lr: {low: 0.0001, high: 0.02, log: true}
  beta1: {low: 0, high: 0.9}
trials: 16
steps: 2000
confirm: {seeds: 3}
