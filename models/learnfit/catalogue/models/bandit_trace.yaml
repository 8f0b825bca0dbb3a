name: bandit_trace
task: bandit
about: As bandit, with a trace of past choices that makes the agent repeat them (or alternate, if phi is negative).
citation: Katahira (2018); LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
parameters:
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.4, 0.6)",
     about: inverse temperature}
  phi:
    {bounds: [-20, 20], prior: "normal(0, 5)", typical: "normal(1.5, 1.2)",
     about: weight of the choice trace}
priors:
  paper: {phi: "normal(0, 1)"}
rules:
  trace: {prefix: trace_, names: {alpha: tau}}
state:
  Q: {shape: [pair, choice], start: 0.5, about: the value of each option}
  C: {shape: [pair, choice], start: 0, about: the trace of past choices}
trial: |
  observe(choice, softmax(beta * Q[pair] + phi * C[pair]))
  value = Q[pair, choice]
  prediction_error = reward - value  # for latents only
  Q[pair, choice] += learn(value, reward)
  if not missing(forgone_reward):
      Q[pair, other(choice)] += learn(Q[pair, other(choice)], forgone_reward)
  C[pair] += trace(C[pair], onehot(choice))
