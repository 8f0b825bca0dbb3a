# The rule swap of LaFollette et al. (2025) on the data of Chambon et al. (2020), experiment 4.
kind: fit
data: {path: chambon2020_exp4.csv}
models:
  - {name: original, model: "bandit_trace:rw_asym", priors: paper}
  - {name: swapped, model: "bandit_trace:qqw:qqw", priors: paper}
  # Not in the paper: the two rules without a choice trace.
  - {name: rw, model: "bandit:rw"}
  - {name: qqw, model: "bandit:qqw"}
method: map
evidence: false
seed: 1
