"""Model-free statistics of the behaviour of participants and simulated agents."""
