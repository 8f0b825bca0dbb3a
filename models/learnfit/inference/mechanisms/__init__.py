"""Find the mechanisms that data need: a score test of each, and a search that refits the promising ones."""
