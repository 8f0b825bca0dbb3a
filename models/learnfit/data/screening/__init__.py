"""Excluding inattentive participants."""
