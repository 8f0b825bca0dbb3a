name: two_step_stakes
task: two_step_stakes
about: The share of model-based control depends on the stakes. One inverse temperature serves both stages.
citation: Kool, Gershman & Cushman (2017)
parameters:
  beta:
    {bounds: [0, 20], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=2.5, scale=1.2)",
     about: inverse temperature}
  lam:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.5, 0.8)",
     about: share of the second step that reaches the first choice}
  w_low:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(0.9, 1.1)",
     about: share of model-based control at stake 1}
  w_high:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(0.9, 1.2)",
     about: share of model-based control at higher stakes}
  stick:
    {bounds: [-20, 20], prior: "normal(0, 2)", typical: "normal(0.2, 0.25)",
     about: bonus for repeating the option}
  key_stick:
    {bounds: [-20, 20], prior: "normal(0, 2)", typical: "normal(0.05, 0.15)",
     about: bonus for repeating the side of the screen}
typical: {alpha: "beta(1.2, 1.6)"}
priors:
  paper:
    beta: gamma(shape=4.82, scale=0.88)
    stick: normal(0.15, 1.42)
    key_stick: normal(0.15, 1.42)
state:
  Q1: {shape: [choice1], start: 0.5, about: model-free value of each first choice}
  Q2: {shape: [state2, choice2], start: 0.5, about: value of each second choice}
  last: {shape: [choice1], start: 0, about: marks the previous first choice}
  side: {shape: [2], start: 0, about: "marks the previous side, left or right"}
trial: |
  best = max(Q2, axis=1)
  planned = common_transitions * best + rare_transitions * flip(best)
  w = w_high if stake > 1 else w_low
  same_side = side if left_option == 1 else flip(side)
  observe(choice1, softmax(beta * (w * planned + (1 - w) * Q1 + stick * last + key_stick * same_side)))
  observe(choice2, softmax(beta * Q2[state2]))
  prediction_error1 = Q2[state2, choice2] - Q1[choice1]  # for latents only
  prediction_error2 = reward - Q2[state2, choice2]  # for latents only
  first = learn(Q1[choice1], Q2[state2, choice2])
  second = learn(Q2[state2, choice2], reward)
  Q1[choice1] += first + lam * second
  Q2[state2, choice2] += second
  last = onehot(choice1)
  side = [choice1 == left_option, choice1 != left_option]
