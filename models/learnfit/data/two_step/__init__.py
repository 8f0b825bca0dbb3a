"""The mapping and the rate of the transitions in two-step data."""
