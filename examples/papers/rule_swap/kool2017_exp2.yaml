# The rule swap of LaFollette et al. (2025) on the data of Kool et al. (2017), experiment 2.
kind: fit
data: {path: kool2017_exp2.csv}
models:
  - {name: original, model: "two_step_stakes:rw", priors: paper}
  - {name: swapped, model: "two_step_stakes:qqw", priors: paper}
method: map
evidence: false
seed: 1
