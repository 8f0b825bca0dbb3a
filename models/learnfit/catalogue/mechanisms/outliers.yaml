name: outliers
about: A share of the reports is uniformly random over the rating scale.
requires: a rating whose column has a `range`
parameters:
  outliers: {bounds: [0, 1], prior: "beta(1.1, 6)", typical: "beta(2, 18)", about: share of random reports}
probes: {outliers: [0.002, 0.015, 0.08]}
