name: iowa_orl
task: iowa
about: Outcome-representation learning. Each deck's value, its frequency of winning and perseverance are tracked apart.
citation: Haines, Vassileva & Ahn (2018)
parameters:
  alpha_gain:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(2.5, 7)",
     about: learning rate unless the card made a net loss}
  alpha_loss:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(2, 18)",
     about: learning rate after a net loss}
  forgetting:
    {bounds: [0, 5], prior: "gamma(shape=1.5, scale=1)", typical: "gamma(shape=3, scale=0.25)",
     about: perseverance is divided by 3 to this power on each trial}
  beta_frequency:
    {bounds: [-20, 20], prior: "normal(0, 3)", typical: "normal(1.5, 1.2)",
     about: weight of the frequency of winning}
  beta_perseverance:
    {bounds: [-20, 20], prior: "normal(0, 3)", typical: "normal(0.8, 2)",
     about: weight of perseverance}
state:
  Q: {shape: [choice], start: 0, about: "the net outcome expected of each deck, in hundreds"}
  F: {shape: [choice], start: 0, about: how much more often each deck wins than loses}
  P: {shape: [choice], start: 0, about: the perseverance with each deck}
trial: |
  observe(choice, softmax(Q + beta_frequency * F + beta_perseverance * P))
  net = (gain - loss) / 100
  rate = alpha_loss if net < 0 else alpha_gain
  other_rate = alpha_gain if net < 0 else alpha_loss
  prediction_error = net - Q[choice]
  Q[choice] += rate * prediction_error
  # The other decks share the opposite outcome between them.
  F += where(onehot(choice), rate * (sign(net) - F), other_rate * (-sign(net) / (levels(choice) - 1) - F))
  P[choice] = 1
  P /= 3**forgetting
