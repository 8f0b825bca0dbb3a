"""Resolve the model that a spec names, bind it to a dataset, and compile it."""
