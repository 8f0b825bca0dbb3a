"""The discover job."""
