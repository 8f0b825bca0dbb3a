name: lapse
about: A share of the choices is uniformly random among the options on offer.
requires: a choice
parameters:
  lapse: {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(2, 14)", about: share of random choices}
probes: {lapse: [0.01, 0.04, 0.15]}
