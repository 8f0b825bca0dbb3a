"""Matching columns to the models' names, and rows to participants."""
