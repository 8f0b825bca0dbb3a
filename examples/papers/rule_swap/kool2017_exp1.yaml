# The rule swap of LaFollette et al. (2025) on the data of Kool et al. (2017), experiment 1.
kind: fit
data:
  path: kool2017_exp1.csv
  where: missed == 0  # as in the authors' fits
models:
  - {name: original, model: "two_step_deterministic:rw", priors: paper}
  - {name: swapped, model: "two_step_deterministic:qqw", priors: paper}
method: map
evidence: false
seed: 1
