"""Parameter estimation and model evidence, for single participants and for groups."""
