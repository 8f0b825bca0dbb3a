"""The simulate job."""
