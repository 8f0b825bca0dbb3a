# The discovery of LaFollette et al. (2025) on study 2, with their terms and settings.
kind: discover
data: {path: lafollette2025_study2.csv}
method: sindy
sindy: {preset: paper_ratings}
seed: 1
