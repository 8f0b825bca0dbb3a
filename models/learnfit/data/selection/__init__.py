"""Choosing the files and sheets of a raw table that hold the trials."""
