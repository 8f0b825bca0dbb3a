"""Parse and check a model definition, and translate it to a program of scalar operations."""
