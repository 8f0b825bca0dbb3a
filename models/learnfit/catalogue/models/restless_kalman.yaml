name: restless_kalman
task: restless
about: A Kalman filter, which learns more from an arm the longer it has not been tried. It takes the payoffs' noise to have an SD of 4.
citation: Daw, O'Doherty, Dayan, Seymour & Dolan (2006)
parameters:
  lam:
    {bounds: [0, 1], prior: "beta(3, 1.1)", typical: "beta(14, 1.5)",
     about: share of its distance from theta that a mean keeps on each trial}
  theta:
    {bounds: [0, 100], prior: "normal(50, 25)", typical: "normal(50, 10)",
     about: the points toward which means are thought to drift}
  beta:
    {bounds: [0, 1], prior: "gamma(shape=1.2, scale=0.15)", typical: "lognormal(-2, 0.4)",
     about: "inverse temperature, per point"}
  mu0:
    {bounds: [0, 100], prior: "normal(50, 25)", typical: "normal(60, 15)",
     about: the points first expected of every arm}
  sigma0:
    {bounds: [0, 15], prior: "gamma(shape=2, scale=3)", typical: "gamma(shape=4, scale=1.5)",
     about: the SD of that first belief}
  sigma_drift:
    {bounds: [0, 15], prior: "gamma(shape=2, scale=3)", typical: "gamma(shape=3, scale=1.2)",
     about: the SD of the step that means are thought to take}
state:
  Q: {shape: [choice], start: mu0, about: the points expected of each arm}
  variance: {shape: [choice], start: sigma0**2, about: the uncertainty of that}
trial: |
  observe(choice, softmax(beta * Q))
  prediction_error = reward - Q[choice]
  kalman_gain = variance[choice] / (variance[choice] + 4**2)
  if not missing(reward):
      Q[choice] += kalman_gain * prediction_error
      variance[choice] *= 1 - kalman_gain
  Q = lam * Q + (1 - lam) * theta
  variance = lam**2 * variance + sigma_drift**2
