name: restless_delta
task: restless
about: The delta rule on points, for comparison with restless_kalman.
citation: Daw, O'Doherty, Dayan, Seymour & Dolan (2006)
parameters:
  beta:
    {bounds: [0, 1], prior: "gamma(shape=1.2, scale=0.15)", typical: "lognormal(-2, 0.4)",
     about: "inverse temperature, per point"}
typical: {alpha: "beta(3, 2)"}
state:
  Q: {shape: [choice], start: 50, range: [0, 100], about: the points expected of each arm}
trial: |
  observe(choice, softmax(beta * Q))
  prediction_error = reward - Q[choice]  # for latents only
  # The rule works from 0 to 1.
  Q[choice] += 100 * learn(Q[choice] / 100, reward / 100)
