# The discovery of LaFollette et al. (2025) on the last 50 ratings of study 2.
kind: discover
data: {path: lafollette2025_study2.csv}
method: sindy
sindy: {preset: paper_ratings, last: 50}
seed: 1
