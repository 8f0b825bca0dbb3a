name: iowa_vpp
task: iowa
about: Value plus perseverance. As iowa_pvl_delta, mixed with a tendency to stay or switch after gains and losses.
citation: Worthy, Pang & Byrne (2013)
parameters:
  shape:
    {bounds: [0, 2], prior: "beta(1.5, 3, 0, 2)", typical: "beta(3, 7, 0, 2)",
     about: curvature of the utility}
  loss_aversion:
    {bounds: [0, 10], prior: "gamma(shape=1.5, scale=1.5)", typical: "lognormal(0.2, 0.6)",
     about: weight of a net loss against a net gain}
  consistency:
    {bounds: [0, 5], prior: "gamma(shape=1.5, scale=1)", typical: "gamma(shape=20, scale=0.08)",
     about: "the inverse temperature is 3 to this power, less 1"}
  stay_gain:
    {bounds: [-10, 10], prior: "normal(0, 1.5)", typical: "normal(0.3, 0.5)",
     about: added to a deck's perseverance unless it made a net loss}
  stay_loss:
    {bounds: [-10, 10], prior: "normal(0, 1.5)", typical: "normal(-0.4, 0.5)",
     about: added to it after a net loss}
  retention:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(3, 4)",
     about: share of its perseverance that a deck keeps on each trial}
  w:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(8, 4)",
     nested_at: 1, about: weight of value against perseverance}
typical: {alpha: "beta(2, 7)"}
state:
  Q: {shape: [choice], start: 0, range: null, about: the utility expected of each deck}
  P: {shape: [choice], start: 0, about: the perseverance with each deck}
trial: |
  observe(choice, softmax((3**consistency - 1) * (w * Q + (1 - w) * P)))
  net = (gain - loss) / 100
  utility = (loss_aversion if net < 0 else 1) * sign(net) * abs(net)**shape
  prediction_error = utility - Q[choice]  # for latents only
  Q[choice] += learn(Q[choice], utility)
  P *= retention
  P[choice] += stay_loss if net < 0 else stay_gain
