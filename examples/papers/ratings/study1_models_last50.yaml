# The five models of LaFollette et al. (2025), fitted to the last 50 trials of study 1 alone.
kind: fit
data:
  path: lafollette2025_study1.csv
  where: trial > 54 and trial <= 104
models:
  - {name: rw, model: "rating_logit:rw", priors: paper}
  - {name: rw_decay, model: "rating_logit:rw_decay", priors: paper}
  - {name: rw_asym, model: "rating_logit:rw_asym", priors: paper}
  - {name: kalman, model: rating_kalman, priors: paper}
  - {name: qqw, model: "rating_logit:qqw_ordered", priors: paper}
method: map
evidence: false
seed: 1
