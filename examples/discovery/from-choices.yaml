# Can three rules be told apart from choices alone, in people who differ?
kind: recover
models: ["bandit:rw", "bandit:rw_asym", "bandit:qqw"]
task: {name: bandit, trials: 300, drift: 0.1}
participants: 200
parameters:
  beta: lognormal(1.61, 0.3)
  alpha: beta(6, 14)
  alpha_pos: beta(12, 12)
  alpha_neg: beta(5, 28)
  a: beta(8, 32)
  b: beta(10, 15)
repeats: 10
discover: {method: latent}
seed: 1
