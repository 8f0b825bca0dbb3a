# The recovery study of LaFollette et al. (2025) on the bandit: its tables S4 and S6, and figure S11.
kind: recover
models:
  - model: bandit_trace:rw
    name: rw
    parameters: &bounds
      beta: {bounds: [0, 20]}
      phi: {bounds: [-5, 5]}
  - model: bandit_trace:qqw_clipped
    name: qqw
    parameters: *bounds
task:
  name: bandit
  trials: 1000
  reward_probabilities: [0.45, 0.55]
  complementary: true
  drift: 0.05
  bounds: [0, 1]
participants: 100
parameters:
  alpha: beta(1.1, 1.1)
  a: beta(1.1, 1.1, 0, 0.7)
  b: uniform(a, 1)
  beta: gamma(shape=1.2, scale=5, max=20)
  phi: beta(1.1, 1.1, -5, 5)
  tau: beta(1.1, 1.1)
fit: {method: ml}
seed: 1
