name: initial_value
about: The initial value of the learned values is a free parameter.
requires: a value that is learned from outcomes and starts at a single number
parameters:
  # These settings are for a state without a `range`. Otherwise the parameter covers that range.
  initial_value:
    {bounds: [-50, 50], prior: "normal(0, 3)", typical: "normal(0, 1)", about: the value before any outcome}
