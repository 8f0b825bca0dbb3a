"""The fit job."""
