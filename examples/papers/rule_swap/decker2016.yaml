# The rule swap of LaFollette et al. (2025) on the data of Decker et al. (2016).
kind: fit
data:
  path: decker2016.csv
  where: trial > 9  # as in the authors' fits
models:
  - {name: original, model: "two_step:rw", priors: paper}
  - {name: swapped, model: "two_step:qqw", priors: paper}
method: map
evidence: false
seed: 1
