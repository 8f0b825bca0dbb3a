"""Reducing a table to one row for each trial."""
