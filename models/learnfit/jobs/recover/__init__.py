"""The recover job: simulate from known models and fit them, to measure what a design can identify."""
