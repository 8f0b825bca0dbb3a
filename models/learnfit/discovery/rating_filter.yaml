name: rating
task: rating
about: >-
  The rating model with noise in the value as well as in the report, as a Kalman filter in innovations form.
  `extra_variance` is what missing and censored ratings add to the value's variance, in units of sigma squared.
parameters:
  sigma: {bounds: [0.0005, 2], prior: "lognormal(-2.3, 2)", about: SD of a rating around its prediction}
  # The bounds extend beyond 0 and 1, so that data with only one kind of noise do not put `gain` on a bound.
  gain:
    {bounds: [-0.9, 1.9], prior: "normal(0.4, 0.5)",
     about: "share of a rating's error that carries forward: 0 for report noise alone, 1 for state noise alone"}
  start: {bounds: [-1, 2], prior: "normal(0.5, 0.25)", about: the value before the first outcome}
state:
  Q: {start: start}
  extra_variance: {start: 0, range: null}
  gain_limit: {start: 0.001, range: null}
# rating_filter.py replaces each name that starts with a dollar sign.
trial: |
  step = learn(Q, reward)
  slope = 1 + 100 * (learn(Q + 0.01, reward) - step)
  extra_variance *= min(slope**2, 1)
  # A negative gain amplifies errors. It saturates well before it outweighs their decay under the rule.
  gain_limit = max(1 - abs(slope), 0.004) / 4
  stable_gain = gain / (1 + max(-gain, 0) / gain_limit)
  Q = clip(Q + step, -2, 3)
  $forgetting_statement
  report = $report
  sd_ratio = sqrt(1 + extra_variance)
  observe(rating, censored_normal(report, sigma * sd_ratio, $low, $high)$outliers_argument)
  weight = (extra_variance + stable_gain) / sd_ratio
  extra_variance += stable_gain**2
  if not missing(rating):
      side = (rating >= $high) - (rating <= $low)
      error = (clip(rating, $low, $high) - report) / (sigma * sd_ratio)
      # A censored rating only bounds the error, so use the mean and variance of the normal tail beyond it.
      # `hazard` is the normal density divided by the tail probability beyond abs(error), within 0.3%.
      density = 0.39894228 * exp(-error**2 / 2)
      hazard = 0.661 * abs(error) + 0.339 * sqrt(error**2 + 5.51)
      tail_mean = hazard if side * error > 0 else density / (1 - density / hazard)
      Q += weight * sigma * (error if side == 0 else side * tail_mean)
      extra_variance -= weight**2 * (1 if side == 0 else tail_mean * (tail_mean - side * error))
