# The discovery of LaFollette et al. (2025) on the last 50 trials of study 1.
kind: discover
data:
  path: lafollette2025_study1.csv
  where: trial > 55
method: sindy
sindy: {preset: paper_ratings}
seed: 1
