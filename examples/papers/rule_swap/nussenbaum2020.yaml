# The rule swap of LaFollette et al. (2025) on the data of Nussenbaum et al. (2020).
kind: fit
data:
  path: nussenbaum2020.csv
  where: trial > 9  # as in the authors' fits
models:
  - {name: original, model: "two_step:rw", priors: paper}
  - {name: swapped, model: "two_step:qqw", priors: paper}
method: map
evidence: false
seed: 1
