// One participant's likelihood, for the optimiser.
functions {
  #include likelihoods.stanfunctions
}
data {
  int task, P, T, C;
  array[C, T] int columns;
  vector[P] low, high;
}
parameters {
  vector<lower=low, upper=high>[P] x;
}
model {
  target += compute_log_likelihood(task, x, columns);
}
