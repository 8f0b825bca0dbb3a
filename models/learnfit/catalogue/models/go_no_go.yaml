name: go_no_go
task: go_no_go
about: Learned values of going and of holding back, with a share of random responses.
citation: Guitart-Masip et al. (2012)
parameters:
  rho:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.6, 0.5)",
     about: sensitivity to outcomes}
  lapse: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(1.5, 14)", about: share of random choices}
typical: {alpha: "beta(2.5, 8)"}
state:
  Q: {shape: [cue, go], start: 0, range: null, about: the value of holding back (0) and of going (1)}
trial: |
  urge = Q[cue, 1] - Q[cue, 0]
  observe(go, bernoulli((1 - lapse) * logistic(urge) + lapse / 2))
  worth = rho * outcome
  prediction_error = worth - Q[cue, go]  # for latents only
  Q[cue, go] += learn(Q[cue, go], worth)
