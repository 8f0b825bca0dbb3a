"""Sorting trials chronologically, and finding the resets."""
