name: reversal_fictitious
task: reversal
about: Fictitious update. The other option is taken to have had the opposite outcome, so its value mirrors the chosen one's.
citation: Gläscher, Hampton & O'Doherty (2009)
parameters:
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(0.5, 0.45)",
     about: inverse temperature}
  indecision:
    {bounds: [-2, 2], prior: "normal(0, 0.5)", typical: "normal(0, 0.15)",
     about: the lead that option 1 needs to be taken half the time}
typical: {alpha: "beta(3, 5)", alpha_pos: "beta(3, 3)", alpha_neg: "beta(3, 6)"}
state:
  Q: {shape: [pair, choice], start: 0, range: [-1, 1], about: the value of each option}
trial: |
  observe(choice, softmax(beta * (Q[pair] - [indecision, 0])))
  prediction_error = 2 * reward - 1 - Q[pair, choice]  # for latents only
  # The rule works from 0 to 1.
  Q[pair, choice] += 2 * learn((Q[pair, choice] + 1) / 2, reward)
  Q[pair, other(choice)] = -Q[pair, choice]
