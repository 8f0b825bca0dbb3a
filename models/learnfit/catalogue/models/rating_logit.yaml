name: rating_logit
task: rating
about: The rule's step is taken on the logit of the expectation, so its rates are not on the scale of rating's.
citation: LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
parameters:
  x0:
    {bounds: [-5, 5], prior: "normal(0, 1.5)", typical: "normal(0.2, 0.7)",
     about: the first expectation on the logit scale}
  sigma:
    {bounds: [0.001, 1], prior: "gamma(shape=1.5, scale=0.15)", typical: "gamma(shape=4, scale=0.045)",
     about: SD of the report noise}
typical: {alpha: "beta(1.2, 4.5)", alpha_pos: "beta(1.5, 5.5)", alpha_neg: "beta(1.5, 6)"}
priors:
  paper:
    x0: normal(0, 0.1)
    sigma: exponential(rate=0.2)
    b_minus_a: exponential(rate=0.2)
    alpha: normal(0.2, 0.1)
    alpha_pos: normal(0.2, 0.1)
    alpha_neg: normal(0.2, 0.1)
    a: normal(0.2, 0.1)
    b: normal(0.2, 0.1)
    decay: normal(15, 10)
state:
  x: {start: x0, range: null, about: the logit of the expected reward}
trial: |
  Q = logistic(x)
  prediction_error = reward - Q  # for latents only
  x += learn(Q, reward) + state_noise
  observe(rating, normal(logistic(x), sigma))
