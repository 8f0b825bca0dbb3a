"""Learning-rule discovery: a search over sums of terms, scored as latent-state models or by SINDy."""
