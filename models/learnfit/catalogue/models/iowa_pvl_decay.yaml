name: iowa_pvl_decay
task: iowa
about: As iowa_pvl_delta, but all values decay and the utility is added in full.
citation: Ahn et al. (2014)
parameters:
  retention:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(5, 2.5)",
     about: share of its value that a deck keeps on each trial}
  shape:
    {bounds: [0, 2], prior: "beta(1.5, 3, 0, 2)", typical: "beta(3, 7, 0, 2)",
     about: curvature of the utility}
  loss_aversion:
    {bounds: [0, 10], prior: "gamma(shape=1.5, scale=1.5)", typical: "lognormal(0.2, 0.6)",
     about: weight of a net loss against a net gain}
  consistency:
    {bounds: [0, 5], prior: "gamma(shape=1.5, scale=1)", typical: "gamma(shape=8, scale=0.085)",
     about: "the inverse temperature is 3 to this power, less 1"}
state:
  Q: {shape: [choice], start: 0, range: null, about: the utility expected of each deck}
trial: |
  observe(choice, softmax((3**consistency - 1) * Q))
  net = (gain - loss) / 100
  utility = (loss_aversion if net < 0 else 1) * sign(net) * abs(net)**shape
  Q *= retention
  Q[choice] += utility
