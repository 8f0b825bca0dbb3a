name: go_no_go_pavlovian
task: go_no_go
about: As go_no_go_bias, with cues that promise a gain urging action and those that threaten a loss curbing it.
citation: Guitart-Masip et al. (2012)
parameters:
  rho:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.6, 0.5)",
     about: sensitivity to outcomes}
  lapse: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(1.5, 14)", about: share of random choices}
  bias: {bounds: [-10, 10], prior: "normal(0, 2)", typical: "normal(0.5, 0.7)", about: bonus for going}
  pi:
    {bounds: [-10, 10], prior: "normal(0, 1)", typical: "normal(0.3, 0.3)",
     about: "Pavlovian bias: how far the cue's value drives going"}
typical: {alpha: "beta(2.5, 8)"}
state:
  Q: {shape: [cue, go], start: 0, range: null, about: the value of holding back (0) and of going (1)}
  V: {shape: [cue], start: 0, range: null, about: the value of the cue}
trial: |
  urge = Q[cue, 1] - Q[cue, 0] + bias + pi * V[cue]
  observe(go, bernoulli((1 - lapse) * logistic(urge) + lapse / 2))
  worth = rho * outcome
  prediction_error = worth - Q[cue, go]  # for latents only
  Q[cue, go] += learn(Q[cue, go], worth)
  V[cue] += learn(V[cue], worth)
