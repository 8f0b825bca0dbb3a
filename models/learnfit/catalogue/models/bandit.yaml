name: bandit
task: bandit
about: Softmax choice between learned values. A forgone outcome, where shown, teaches the other option.
citation: Sutton & Barto (2018)
parameters:
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(2, 0.6)",
     about: inverse temperature}
state:
  Q: {shape: [pair, choice], start: 0.5, about: the value of each option}
trial: |
  observe(choice, softmax(beta * Q[pair]))
  value = Q[pair, choice]
  prediction_error = reward - value  # for latents only
  Q[pair, choice] += learn(value, reward)
  if not missing(forgone_reward):
      Q[pair, other(choice)] += learn(Q[pair, other(choice)], forgone_reward)
