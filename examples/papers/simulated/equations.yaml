# The equation recovery of LaFollette et al. (2025), by their method: figures S2 and S9.
kind: recover
models: ["rating:rw", "rating:rw_decay", "rating:rw_asym", "rating:qqw"]
task: {name: rating, trials: 100, report_noise: 0}
participants: 100
alike: true
parameters:
  alpha: uniform(0, 1)
  decay: uniform(5, 50)
  alpha_pos: uniform(0, 1)
  alpha_neg: uniform(0, 1)
  # The paper gives no ranges for qqw. These hold the values that it found in people.
  a: uniform(0.05, 0.3)
  b: uniform(a, 0.6)
repeats: 100
discover: {method: sindy, sindy: {preset: paper_simulations}}
seed: 1
