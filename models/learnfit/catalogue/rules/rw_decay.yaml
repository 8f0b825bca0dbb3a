name: rw_decay
about: The delta rule with a rate that decays over trials.
citation: LaFollette, Yuval, Schurr, Melnikoff & Goldenberg (2025)
update: exp(-t / decay) * (r - Q)
parameters:
  decay:
    {bounds: [0.01, 1000], prior: "lognormal(3, 1.5)", typical: "lognormal(2.8, 0.9)",
     about: trials in which the rate falls by a factor of e}
