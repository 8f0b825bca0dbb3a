name: go_no_go_bias
task: go_no_go
about: As go_no_go, with a fixed bias toward going.
citation: Guitart-Masip et al. (2012)
parameters:
  rho:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.6, 0.5)",
     about: sensitivity to outcomes}
  lapse: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(1.5, 14)", about: share of random choices}
  bias: {bounds: [-10, 10], prior: "normal(0, 2)", typical: "normal(0.5, 0.7)", about: bonus for going}
typical: {alpha: "beta(2.5, 8)"}
state:
  Q: {shape: [cue, go], start: 0, range: null, about: the value of holding back (0) and of going (1)}
trial: |
  urge = Q[cue, 1] - Q[cue, 0] + bias
  observe(go, bernoulli((1 - lapse) * logistic(urge) + lapse / 2))
  worth = rho * outcome
  prediction_error = worth - Q[cue, go]  # for latents only
  Q[cue, go] += learn(Q[cue, go], worth)
