name: reversal
extends: bandit
about: A two-armed bandit in which the better option changes now and then. Its models can be compared with the bandit's.
