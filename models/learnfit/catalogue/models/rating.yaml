name: rating
task: rating
about: A rating is the learned value plus noise. Ratings at 0 and 1 stand for anything at or beyond them.
citation: LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
parameters:
  sigma:
    {bounds: [0.001, 1], prior: "gamma(shape=1.5, scale=0.15)", typical: "gamma(shape=4, scale=0.045)",
     about: SD of the report noise}
typical: {alpha: "beta(1.5, 9)", alpha_pos: "beta(1.5, 8)", alpha_neg: "beta(1.5, 9)", a: "beta(3, 22)", b: "beta(3, 10)"}
state:
  Q: {start: 0.5, about: the expected reward}
trial: |
  prediction_error = reward - Q  # for latents only
  Q += learn(Q, reward) + state_noise
  observe(rating, censored_normal(Q, sigma, 0, 1))
