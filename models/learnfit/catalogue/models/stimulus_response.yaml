name: stimulus_response
task: stimulus_response
about: Softmax choice between the learned values of each key for the stimulus shown.
citation: Sutton & Barto (2018)
parameters:
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=28, scale=0.195)",
     about: inverse temperature}
typical: {alpha: "beta(3.5, 4.3)", a: "beta(2.5, 3.2)", b: "beta(2.2, 4.5)"}
state:
  Q: {shape: [stimulus, choice], start: 1 / levels(choice), about: the value of each key}
trial: |
  observe(choice, softmax(beta * Q[stimulus]))
  prediction_error = reward - Q[stimulus, choice]  # for latents only
  Q[stimulus, choice] += learn(Q[stimulus, choice], reward)
