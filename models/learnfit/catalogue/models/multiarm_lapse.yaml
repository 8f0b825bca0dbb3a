name: multiarm_lapse
task: multiarm
about: As multiarm_rp, with a share of random choices.
citation: Seymour, Daw, Roiser, Dayan & Dolan (2012); Aylward et al. (2019)
parameters:
  beta_gain:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(2, 0.45)",
     about: sensitivity to gains}
  beta_loss:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.6, 0.5)",
     about: sensitivity to losses}
  lapse: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(1.5, 14)", about: share of random choices}
typical: {alpha_gain: "beta(2.5, 5)", alpha_loss: "beta(2.5, 4)"}
rules:
  learn: {prefix: gain_, names: {alpha: alpha_gain}}
  learn_loss: {prefix: loss_, names: {alpha: alpha_loss}}
has_mechanisms: [forgetting]
state:
  G: {shape: [choice], start: 0, about: the gain expected of each arm}
  L: {shape: [choice], start: 0, about: the loss expected of each arm}
trial: |
  observe(choice, (1 - lapse) * softmax(beta_gain * G - beta_loss * L) + lapse / levels(choice))
  gain_error = gain - G[choice]  # for latents only
  loss_error = loss - L[choice]  # for latents only
  G += learn(G, gain * onehot(choice))
  L += learn_loss(L, loss * onehot(choice))
