"""One package for each job kind, with its plan and its tables."""
