# Five models of study 2's ratings, with the cross-validation: figures S7 and S8 of LaFollette et al. (2025).
kind: fit
data:
  path: lafollette2025_study2.csv
  where: trial <= 104  # as in the authors' fits
models:
  - {name: rw, model: "rating_logit:rw", priors: paper}
  - {name: rw_decay, model: "rating_logit:rw_decay", priors: paper}
  - {name: rw_asym, model: "rating_logit:rw_asym", priors: paper}
  - {name: kalman, model: rating_kalman, priors: paper}
  - {name: qqw, model: "rating_logit:qqw_ordered", priors: paper}
cross_validation: {train: trial > 54, test: trial <= 50}
method: map
evidence: false
seed: 1
