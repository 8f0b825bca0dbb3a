# Not in the paper: three rules on study 1's ratings, with learnfit's default settings and robustness check.
kind: fit
data: {path: lafollette2025_study1.csv}
models:
  - {name: rw, model: "rating:rw"}
  - {name: rw_asym, model: "rating:rw_asym"}
  - {name: qqw, model: "rating:qqw"}
seed: 1
