name: iowa_pvl_delta
task: iowa
about: Prospect valence learning. The delta rule on the utility of the net outcome, counted in hundreds.
citation: Ahn, Busemeyer, Wagenmakers & Stout (2008)
parameters:
  shape:
    {bounds: [0, 2], prior: "beta(1.5, 3, 0, 2)", typical: "beta(3, 7, 0, 2)",
     about: curvature of the utility}
  loss_aversion:
    {bounds: [0, 10], prior: "gamma(shape=1.5, scale=1.5)", typical: "lognormal(0.2, 0.6)",
     about: weight of a net loss against a net gain}
  consistency:
    {bounds: [0, 5], prior: "gamma(shape=1.5, scale=1)", typical: "gamma(shape=12, scale=0.115)",
     about: "the inverse temperature is 3 to this power, less 1"}
typical: {alpha: "beta(2, 7)"}
state:
  Q: {shape: [choice], start: 0, range: null, about: the utility expected of each deck}
trial: |
  observe(choice, softmax((3**consistency - 1) * Q))
  net = (gain - loss) / 100
  utility = (loss_aversion if net < 0 else 1) * sign(net) * abs(net)**shape
  prediction_error = utility - Q[choice]  # for latents only
  Q[choice] += learn(Q[choice], utility)
