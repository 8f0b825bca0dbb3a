name: forgetting
about: After each trial, the learned values that it did not update decay toward their initial value.
requires: a value that is learned from outcomes
parameters:
  forgetting:
    {bounds: [0, 1], prior: "beta(1.1, 3)", typical: "beta(3, 15)",
     about: share of the distance to the initial value that is lost on each trial}
probes: {forgetting: [0.02, 0.08, 0.25]}
