"""Plans, progress, costs, random streams, the data-only result, and shared statistics and formatting."""
