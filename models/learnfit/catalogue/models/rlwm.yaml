name: rlwm
task: stimulus_response
about: Slow reinforcement learning mixed with a working memory that is fast, limited and fades. Of the variants in Collins (2026), this is the one in which neither learns from an error.
citation: Collins & Frank (2012); Collins (2026)
columns:
  set_size: {aliases: [ns], about: the number of stimuli in the block}
parameters:
  alpha: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(3.5, 68)", about: learning rate}
  stick:
    {bounds: [-1, 1], prior: "normal(0, 0.2)", typical: "normal(0, 0.012)",
     about: bonus for the previous key}
  rho: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(12, 0.9)", about: reliance on working memory}
  forget:
    {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(10, 55)",
     about: decay of working memory on each trial}
  epsilon: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(1.2, 32)", about: share of random presses}
  capacity:
    {bounds: [1, 6], prior: "beta(1.1, 1.1, 1, 6)", typical: "normal(3.7, 1)",
     about: how many stimuli working memory holds}
state:
  Q: {shape: [stimulus, choice], start: 1 / levels(choice), about: the learned value of each key}
  W: {shape: [stimulus, choice], start: 1 / levels(choice), about: working memory}
  last: {shape: [choice], start: 0, about: marks the previous key}
trial: |
  chance = 1 / levels(choice)
  w = rho * min(1, capacity / set_size)
  policy = w * softmax(25 * (W[stimulus] + stick * last)) + (1 - w) * softmax(25 * (Q[stimulus] + stick * last))
  observe(choice, (1 - epsilon) * policy + epsilon * chance)
  prediction_error = reward - Q[stimulus, choice]  # for latents only
  W = (1 - forget) * W + forget * chance
  if reward > 0:
      Q[stimulus, choice] += alpha * (1 - Q[stimulus, choice])
      W[stimulus, choice] = 1
  last = onehot(choice)
