name: multiarm_delta
task: multiarm
about: The delta rule on the gain less the loss.
citation: Rescorla & Wagner (1972)
parameters:
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.6, 0.45)",
     about: inverse temperature}
typical: {alpha: "beta(2.5, 5)"}
state:
  Q: {shape: [choice], start: 0, range: [-1, 1], about: the value of each arm}
trial: |
  observe(choice, softmax(beta * Q))
  prediction_error = gain - loss - Q[choice]  # for latents only
  # The rule works from 0 to 1.
  Q[choice] += 2 * learn((Q[choice] + 1) / 2, (gain - loss + 1) / 2)
