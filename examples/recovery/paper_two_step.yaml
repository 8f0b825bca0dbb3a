# The recovery study of LaFollette et al. (2025) on the two-step task: its tables S3 and S5, and figure S11.
kind: recover
models:
  - model: two_step_weighted:rw
    name: rw
    parameters: &bounds
      beta1: {bounds: [0, 20]}
      beta2: {bounds: [0, 20]}
      stick: {bounds: [-5, 5]}
  - model: two_step_weighted:qqw
    name: qqw
    parameters:
      <<: *bounds
      a: {bounds: [0, 0.7]}
task:
  name: two_step
  trials: 1000
  reward_probabilities: [[0.7, 0.3], [0.3, 0.7]]
  complementary: true
  drift: 0.05
  bounds: [0, 1]
participants: 100
parameters:
  alpha: beta(1.1, 1.1)
  a: beta(1.1, 1.1, 0, 0.7)
  b: uniform(a, 1)
  beta1: gamma(shape=1.2, scale=5, max=20)
  beta2: gamma(shape=1.2, scale=5, max=20)
  w: beta(1.1, 1.1)
  lam: beta(1.1, 1.1)
  stick: beta(1.1, 1.1, -5, 5)
fit: {method: ml}
seed: 1
