name: reversal
task: reversal
about: The delta rule on outcomes of -1 and +1. With rw_asym it is the reward-punishment model.
citation: den Ouden et al. (2013)
parameters:
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(0.8, 0.45)",
     about: inverse temperature}
typical: {alpha: "beta(3, 3)", alpha_pos: "beta(3, 2.5)", alpha_neg: "beta(2.5, 3)"}
state:
  Q: {shape: [pair, choice], start: 0, range: [-1, 1], about: the value of each option}
trial: |
  observe(choice, softmax(beta * Q[pair]))
  prediction_error = 2 * reward - 1 - Q[pair, choice]  # for latents only
  # The rule works from 0 to 1.
  Q[pair, choice] += 2 * learn((Q[pair, choice] + 1) / 2, reward)
