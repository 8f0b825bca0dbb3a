"""Model comparison: criteria, random-effects selection, and their tables and warnings."""
