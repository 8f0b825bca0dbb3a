// The group model of learnfit's `mcmc`, non-centred.
functions {
  #include likelihoods.stanfunctions
}
data {
  int task, P, N, T, C;
  array[C, T] int columns;
  array[N + 1] int offsets;
  vector[P] low, high, centre, scale;
}
parameters {
  vector[P] mu;
  vector<lower=0>[P] sigma;
  matrix[P, N] raw;
}
model {
  mu ~ normal(centre, scale);
  sigma ~ normal(0, scale);
  to_vector(raw) ~ std_normal();
  for (n in 1 : N) {
    vector[P] x = low + (high - low) .* inv_logit(mu + sigma .* raw[ : , n]);
    target += compute_log_likelihood(task, x, columns[ : , offsets[n] + 1 : offsets[n + 1]]);
  }
}
