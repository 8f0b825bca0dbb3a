# How many people and trials does it take to tell one learning rate from two?
kind: recover
models: [bandit:rw, bandit:rw_asym]
task: {name: bandit, drift: 0.1}
# The asymmetry that the study should be able to detect.
parameters: {alpha_pos: "uniform(0.3, 0.7)", alpha_neg: "uniform(0.1, 0.3)"}
sweep:
  trials: [50, 100, 200]
  participants: [20, 40]
repeats: 40
target_power: 0.8
seed: 1
