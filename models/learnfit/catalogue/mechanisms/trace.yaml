name: trace
about: A decaying trace of past choices, kept for each stimulus, is added to the log odds.
citation: Katahira (2018)
requires: a choice
parameters:
  trace_weight:
    {bounds: [-20, 20], prior: "normal(0, 5)", typical: "normal(1.5, 1.2)",
     about: weight of the choice trace}
  trace_rate:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.4, 4)",
     nested_at: 0.3, about: rate at which the trace moves toward the last choice}
probes: {trace_rate: [0.08, 0.85]}
