name: two_step_weighted
task: two_step
about: One weight mixes model-based and model-free values, which are kept between 0 and 1.
citation: Daw, Gershman, Seymour, Dayan & Dolan (2011); LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
parameters:
  beta1:
    {bounds: [0, 30], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=3, scale=1.5)",
     about: inverse temperature of the first choice}
  beta2:
    {bounds: [0, 30], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=3, scale=1.05)",
     about: inverse temperature of the second choice}
  w: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.5, 1.5)", about: share of model-based control}
  lam:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.3, 1)",
     about: share of the second step that reaches the first choice}
  stick:
    {bounds: [-30, 30], prior: "normal(0, 2)", typical: "normal(0.7, 0.75)",
     about: bonus for repeating the first choice}
typical: {alpha: "beta(1.4, 1.3)", a: "beta(1.3, 1.4)", b: "beta(1.4, 1.2)"}
state:
  Q1: {shape: [choice1], start: 0.5, about: model-free value of each first choice}
  Q2: {shape: [state2, choice2], start: 0.5, about: value of each second choice}
  last: {shape: [choice1], start: 0, about: marks the previous first choice}
trial: |
  best = max(Q2, axis=1)
  planned = common_transitions * best + rare_transitions * flip(best)
  observe(choice1, softmax(beta1 * (w * planned + (1 - w) * Q1) + stick * last))
  observe(choice2, softmax(beta2 * Q2[state2]))
  prediction_error1 = Q2[state2, choice2] - Q1[choice1]  # for latents only
  prediction_error2 = reward - Q2[state2, choice2]  # for latents only
  first = learn(Q1[choice1], Q2[state2, choice2])
  second = learn(Q2[state2, choice2], reward)
  Q1[choice1] = clip(Q1[choice1] + first + lam * second, 0, 1)
  Q2[state2, choice2] = clip(Q2[state2, choice2] + second, 0, 1)
  last = onehot(choice1)
