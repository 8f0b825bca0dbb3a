"""Predictive checks: simulating a fitted model on the participants' own trials."""
