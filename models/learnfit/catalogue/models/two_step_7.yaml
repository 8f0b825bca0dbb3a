name: two_step_7
task: two_step
about: As two_step_6, with only a share of the second prediction error reaching the first choice.
citation: Daw, Gershman, Seymour, Dayan & Dolan (2011)
parameters:
  beta1:
    {bounds: [0, 30], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=3, scale=1.5)",
     nested_at: beta, about: inverse temperature of the first choice}
  beta2:
    {bounds: [0, 30], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=3, scale=1.05)",
     nested_at: beta, about: inverse temperature of the second choice}
  w: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.5, 1.5)", about: share of model-based control}
  lam:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.3, 1)",
     nested_at: 1, about: share of the second prediction error that reaches the first choice}
  stick:
    {bounds: [-30, 30], prior: "normal(0, 2)", typical: "normal(0.7, 0.75)",
     about: bonus for repeating the first choice}
typical: {alpha1: "beta(2, 2)", alpha2: "beta(2, 2)"}
nested_at: {alpha1: alpha, alpha2: alpha}
rules:
  learn: {prefix: first_, names: {alpha: alpha1}}
  learn2: {prefix: second_, names: {alpha: alpha2}}
state:
  Q1: {shape: [choice1], start: 0, about: model-free value of each first choice}
  Q2: {shape: [state2, choice2], start: 0, about: value of each second choice}
  last: {shape: [choice1], start: 0, about: marks the previous first choice}
trial: |
  best = max(Q2, axis=1)
  planned = common_transitions * best + rare_transitions * flip(best)
  observe(choice1, softmax(beta1 * (w * planned + (1 - w) * Q1) + stick * last))
  observe(choice2, softmax(beta2 * Q2[state2]))
  value2 = Q2[state2, choice2]
  prediction_error1 = value2 - Q1[choice1]  # for latents only
  prediction_error2 = reward - value2  # for latents only
  Q1[choice1] += learn(Q1[choice1], value2) + lam * learn(value2, reward)
  Q2[state2, choice2] += learn2(value2, reward)
  last = onehot(choice1)
