name: multiarm_rp
task: multiarm
about: Gains and losses are learned and weighed apart. The arms not taken learn as if they had given nothing.
citation: Seymour, Daw, Roiser, Dayan & Dolan (2012)
parameters:
  beta_gain:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(2, 0.45)",
     about: sensitivity to gains}
  beta_loss:
    {bounds: [0, 50], prior: "gamma(shape=1.2, scale=5)", typical: "lognormal(1.6, 0.5)",
     about: sensitivity to losses}
typical: {alpha_gain: "beta(2.5, 5)", alpha_loss: "beta(2.5, 4)"}
rules:
  learn: {prefix: gain_, names: {alpha: alpha_gain}}
  learn_loss: {prefix: loss_, names: {alpha: alpha_loss}}
has_mechanisms: [forgetting]
state:
  G: {shape: [choice], start: 0, about: the gain expected of each arm}
  L: {shape: [choice], start: 0, about: the loss expected of each arm}
trial: |
  observe(choice, softmax(beta_gain * G - beta_loss * L))
  gain_error = gain - G[choice]  # for latents only
  loss_error = loss - L[choice]  # for latents only
  G += learn(G, gain * onehot(choice))
  L += learn_loss(L, loss * onehot(choice))
