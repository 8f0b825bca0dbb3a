name: qqw_clipped
about: The Quadratic Q-Weighted rule, with each value kept within its range (0 to 1 in most models).
citation: LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
update: a * r - b * Q**2
clip: true
parameters:
  a: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.6, 3)", about: weight of the target}
  b: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.5, 3.5)", about: weight of the squared value}
