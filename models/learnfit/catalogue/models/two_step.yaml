name: two_step
task: two_step
about: Model-based and model-free control of the first choice, each with a weight of its own.
citation: Decker, Otto, Daw & Hartley (2016)
parameters:
  beta_mb:
    {bounds: [0, 30], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=1.6, scale=1.7)",
     about: weight of planned values}
  beta_mf:
    {bounds: [0, 30], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=2.5, scale=0.8)",
     about: weight of model-free values}
  beta2:
    {bounds: [0, 30], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=3, scale=1.05)",
     about: inverse temperature of the second choice}
  lam:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.3, 1)",
     about: share of the second step that reaches the first choice}
  stick:
    {bounds: [-30, 30], prior: "normal(0, 2)", typical: "normal(0.7, 0.75)",
     about: bonus for repeating the first choice}
typical: {alpha: "beta(1.4, 1.3)", a: "beta(1.3, 1.4)", b: "beta(1.4, 1.2)"}
priors:
  paper:
    beta_mb: gamma(shape=3, scale=1)
    beta_mf: gamma(shape=3, scale=1)
    beta2: gamma(shape=3, scale=1)
    stick: normal(0, 10)
state:
  Q1: {shape: [choice1], start: 0, about: model-free value of each first choice}
  Q2: {shape: [state2, choice2], start: 0, about: value of each second choice}
  last: {shape: [choice1], start: 0, about: marks the previous first choice}
trial: |
  best = max(Q2, axis=1)
  planned = common_transitions * best + rare_transitions * flip(best)
  observe(choice1, softmax(beta_mb * planned + beta_mf * Q1 + stick * last))
  observe(choice2, softmax(beta2 * Q2[state2]))
  prediction_error1 = Q2[state2, choice2] - Q1[choice1]  # for latents only
  prediction_error2 = reward - Q2[state2, choice2]  # for latents only
  first = learn(Q1[choice1], Q2[state2, choice2])
  second = learn(Q2[state2, choice2], reward)
  Q1[choice1] += first + lam * second
  Q2[state2, choice2] += second
  last = onehot(choice1)
