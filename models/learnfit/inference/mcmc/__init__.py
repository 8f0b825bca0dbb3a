"""The full posterior of the group model, by Markov chain Monte Carlo."""
