name: rating_kalman
task: rating
about: The volatile Kalman filter for binary outcomes. It learns faster when it finds the world changeable.
citation: Piray & Daw (2020); LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
parameters:
  x0:
    {bounds: [-5, 5], prior: "normal(0, 1.5)", typical: "normal(0.2, 0.7)",
     about: the first expectation on the logit scale}
  v0:
    {bounds: [0, 10], prior: "gamma(shape=1.1, scale=1)", typical: "lognormal(-0.3, 1)",
     about: the first estimate of volatility}
  lam:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(2, 7)",
     about: learning rate of the volatility}
  omega:
    {bounds: [1.0e-6, 100], prior: "gamma(shape=1.1, scale=2)", typical: "lognormal(-5, 3)",
     about: "outcome noise, and the first uncertainty"}
  sigma:
    {bounds: [0.001, 1], prior: "gamma(shape=1.5, scale=0.15)", typical: "gamma(shape=4, scale=0.045)",
     about: SD of the report noise}
priors:
  paper:
    x0: normal(0, 0.1)
    v0: normal(1, 0.1)
    lam: normal(0.2, 0.1)
    omega: exponential(rate=1)
    sigma: exponential(rate=0.2)
state:
  x: {start: x0, about: the logit of the expected reward}
  w: {start: omega, about: uncertainty about x}
  v: {start: v0, about: volatility}
trial: |
  prediction_error = reward - logistic(x)
  if not missing(reward):
      step = sqrt(w + v) * prediction_error
      gain = (w + v) / (w + v + omega)
      next_w = (1 - gain) * (w + v)
      v += lam * (step**2 + w + next_w - 2 * (1 - gain) * w - v)
      w = next_w
      x += step + state_noise
  observe(rating, normal(logistic(x), sigma))
