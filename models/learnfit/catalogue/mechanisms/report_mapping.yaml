name: report_mapping
about: The report is logistic(offset + slope × logit(value)), with the rating scale taken as 0 to 1.
requires: a rating whose column has a `range`
parameters:
  report_offset:
    {bounds: [-5, 5], prior: "normal(0, 1)", typical: "normal(0, 0.3)",
     about: shift of the report on the logit scale}
  report_slope:
    {bounds: [0, 20], prior: "lognormal(0, 0.8)", typical: "lognormal(-0.5, 0.3)",
     nested_at: 1, about: "below 1 compresses reports toward the middle, and above 1 expands them"}
