name: reversal_ewa
task: reversal
about: Experience-weighted attraction. The more often an option was taken, the less a new outcome moves its value.
citation: Camerer & Ho (1999); den Ouden et al. (2013)
parameters:
  phi:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(3, 3)",
     about: share of the past value that is kept}
  rho:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(2, 3)",
     about: share of the past experience that is kept}
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(0.6, 0.45)",
     about: inverse temperature}
state:
  Q: {shape: [pair, choice], start: 0, about: the value of each option}
  N: {shape: [pair, choice], start: 0, about: the weight of experience with each option}
trial: |
  observe(choice, softmax(beta * Q[pair]))
  if not missing(reward):
      experience = rho * N[pair, choice] + 1
      Q[pair, choice] = (phi * N[pair, choice] * Q[pair, choice] + 2 * reward - 1) / experience
      N[pair, choice] = experience
