name: qqw_ordered
about: The Quadratic Q-Weighted rule with b at least as large as a.
citation: LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
update: a * r - (a + b_minus_a) * Q**2
parameters:
  a: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.3, 4.5)", about: weight of the target}
  b_minus_a:
    {bounds: [0, 10], prior: "gamma(shape=1.1, scale=1)", typical: "gamma(shape=1, scale=0.2, max=0.8)",
     about: how much more the squared value weighs}
