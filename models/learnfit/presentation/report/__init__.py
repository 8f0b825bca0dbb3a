"""A result as text and as one HTML page."""
