name: two_step_deterministic
task: two_step_deterministic
about: Two start states lead for certain to the same two planets, so planning generalises between them.
citation: Kool, Gershman & Cushman (2017)
parameters:
  beta:
    {bounds: [0, 20], prior: "gamma(shape=1.2, scale=5)", typical: "gamma(shape=2.5, scale=0.2)",
     about: inverse temperature}
  lam:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(0.8, 1.1)",
     about: share of the second step that reaches the first choice}
  w_low:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.4, 0.9)",
     about: share of model-based control at stake 1}
  w_high:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(2, 0.6)",
     about: share of model-based control at higher stakes}
  stick:
    {bounds: [-20, 20], prior: "normal(0, 2)", typical: "normal(0.3, 0.8)",
     about: bonus for repeating the option}
  key_stick:
    {bounds: [-20, 20], prior: "normal(0, 2)", typical: "normal(-0.2, 0.45)",
     about: bonus for repeating the side of the screen}
typical: {alpha: "beta(2, 0.7)"}
priors:
  paper:
    beta: gamma(shape=4.82, scale=0.88)
    stick: normal(0.15, 1.42)
    key_stick: normal(0.15, 1.42)
state:
  Q1: {shape: [state1, choice1], start: 4.5, range: [0, 9], about: model-free value of each option}
  Q2: {shape: [state2], start: 4.5, range: [0, 9], about: value of each planet}
  last: {shape: [state1, choice1], start: 0, about: marks the previous start state and option}
  side: {shape: [2], start: 0, about: "marks the previous side, left or right"}
trial: |
  w = w_high if stake > 1 else w_low
  same_side = side if left_option == 1 else flip(side)
  observe(choice1, softmax(beta * (w * Q2 + (1 - w) * Q1[state1] + stick * last[state1] + key_stick * same_side)))
  prediction_error1 = Q2[state2] - Q1[state1, choice1]  # for latents only
  prediction_error2 = points - Q2[state2]  # for latents only
  first = 9 * learn(Q1[state1, choice1] / 9, Q2[state2] / 9)
  second = 9 * learn(Q2[state2] / 9, points / 9)
  Q1[state1, choice1] += first + lam * second
  Q2[state2] += second
  last = 0
  last[state1, choice1] = 1
  side = [choice1 == left_option, choice1 != left_option]
