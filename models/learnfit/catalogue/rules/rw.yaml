name: rw
about: The delta rule. A value moves toward its target by a fixed share of the gap.
citation: Rescorla & Wagner (1972)
update: alpha * (r - Q)
parameters:
  alpha: {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.4, 4)", about: learning rate}
