name: selection
task: selection
about: Each stimulus has one value, whatever it is paired with. With rw_asym it is the gain-loss model.
citation: Frank, Moustafa, Haughey, Curran & Hutchison (2007)
parameters:
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.4, 0.45)",
     about: inverse temperature}
state:
  Q: {shape: [6], start: 0, about: the value of each stimulus}
trial: |
  tens = [10, 20, 30, 40, 50, 60]
  left = tens < type < tens + 10
  right = tens == 10 * (type - sum(tens * left))
  observe(choice, bernoulli(logistic(beta * (sum(left * Q) - sum(right * Q)))))
  taken = left if choice else right
  value = sum(taken * Q)
  prediction_error = reward - value  # for latents only
  Q += taken * learn(value, reward)
