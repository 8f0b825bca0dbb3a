name: bias
about: A constant for each option after the first is added to the log odds.
requires: a choice
parameters:
  bias:
    {bounds: [-10, 10], prior: "normal(0, 2)", typical: "normal(0.3, 0.5)",
     about: log odds in favour of an option over the first}
