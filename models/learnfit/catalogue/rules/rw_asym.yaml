name: rw_asym
about: The delta rule with one rate for good news and another for bad.
citation: Lefebvre, Lebreton, Meyniel, Bourgeois-Gironde & Palminteri (2017)
update: (alpha_pos if r > Q else alpha_neg) * (r - Q)
parameters:
  alpha_pos:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.6, 3)",
     nested_at: alpha, about: learning rate when the target is above the value}
  alpha_neg:
    {bounds: [0, 1], prior: "beta(1.1, 1.1)", typical: "beta(1.3, 4)",
     nested_at: alpha, about: learning rate otherwise}
