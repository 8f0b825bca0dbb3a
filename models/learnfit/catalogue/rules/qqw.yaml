name: qqw
about: The Quadratic Q-Weighted rule. A value that falls below 0 runs away, down to the floor of -1000.
citation: LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
update: a * r - b * Q**2
parameters:
  a: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.6, 3)", about: weight of the target}
  b: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.5, 3.5)", about: weight of the squared value}
