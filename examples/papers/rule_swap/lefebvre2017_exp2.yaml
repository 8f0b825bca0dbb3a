# The rule swap of LaFollette et al. (2025) on the data of Lefebvre et al. (2017), experiment 2.
kind: fit
data: {path: lefebvre2017_exp2.csv}
models:
  - {name: original, model: "bandit_trace:rw_asym", priors: paper}
  - {name: swapped, model: "bandit_trace:qqw:qqw", priors: paper}
  # Not in the paper: the two rules without a choice trace.
  - {name: rw, model: "bandit:rw"}
  - {name: qqw, model: "bandit:qqw"}
method: map
evidence: false
seed: 1
