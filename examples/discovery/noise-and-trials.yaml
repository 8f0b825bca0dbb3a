# The noise analysis of LaFollette et al. (2025): noise in the value, and 5 to 100 trials.
kind: recover
models: ["rating:rw", "rating:rw_decay", "rating:rw_asym"]
task: {name: rating, report_noise: 0, state_noise: 0.05}
participants: 100
parameters: {alpha: 0.3, decay: 10, alpha_pos: 0.8, alpha_neg: 0.2}
sweep:
  trials: [5, 10, 15, 20, 25, 30, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80, 85, 90, 95, 100]
repeats: 10
discover: {method: sindy, sindy: {preset: paper_simulations}}
seed: 1
