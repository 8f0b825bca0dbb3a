name: bandit_confirmation
task: bandit
about: Outcomes that confirm the choice teach at one rate, and those that tell against it at another.
citation: Palminteri, Lefebvre, Kilford & Blakemore (2017); Chambon et al. (2020)
parameters:
  alpha_confirm:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.6, 3)",
     nested_at: alpha, about: rate for a good chosen or a bad forgone outcome}
  alpha_disconfirm:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.3, 4)",
     nested_at: alpha, about: rate for a bad chosen or a good forgone outcome}
  alpha_forced:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.6, 3.5)",
     nested_at: alpha, only_with: forced, about: rate on forced trials}
  beta:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.8, 0.6)",
     about: inverse temperature}
state:
  Q: {shape: [pair, choice], start: 0.5, about: the value of each option}
trial: |
  observe(choice, softmax(beta * Q[pair]))
  prediction_error = reward - Q[pair, choice]
  rate = alpha_forced if forced else alpha_confirm if prediction_error > 0 else alpha_disconfirm
  Q[pair, choice] += rate * prediction_error
  if not missing(forgone_reward):
      forgone_error = forgone_reward - Q[pair, other(choice)]
      forgone_rate = alpha_forced if forced else alpha_disconfirm if forgone_error > 0 else alpha_confirm
      Q[pair, other(choice)] += forgone_rate * forgone_error
