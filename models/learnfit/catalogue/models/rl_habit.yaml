name: rl_habit
task: stimulus_response
about: Reinforcement learning with forgetting, beside a habit that grows with every press, rewarded or not.
citation: Molinaro & Collins (2025)
parameters:
  zeta:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(6, 0.6)",
     about: how much a failure teaches compared with a reward}
  epsilon: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(2, 38)", about: share of random presses}
  phi: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(12, 94)", about: forgetting on each trial}
  eta:
    {bounds: [-1, 1], prior: "normal(0, 0.2)", typical: "normal(0.006, 0.023)",
     about: bonus for the previous key}
  tau: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(3, 62)", about: learning rate of the habit}
  kappa: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(2, 5.5)", about: weight of the habit}
typical: {alpha: "beta(4, 4)"}
state:
  Q: {shape: [stimulus, choice], start: 1 / levels(choice), about: the value of each key}
  C: {shape: [stimulus, choice], start: 0, about: the habit of pressing each key}
  last: {shape: [choice], start: 0, about: marks the previous key}
trial: |
  chance = 1 / levels(choice)
  M = (1 - kappa) * (Q[stimulus] + eta * last) + kappa * C[stimulus]
  observe(choice, (1 - epsilon) * softmax(25 * M) + epsilon * chance)
  prediction_error = reward - Q[stimulus, choice]  # for latents only
  Q[stimulus, choice] += (1 if reward > 0 else zeta) * learn(Q[stimulus, choice], reward)
  Q = (1 - phi) * Q + phi * chance
  C[stimulus, choice] += tau * (1 - C[stimulus, choice])
  last = onehot(choice)
