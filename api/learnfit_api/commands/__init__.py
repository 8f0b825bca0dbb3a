"""The implementations of the commands. `cli` imports them lazily, to keep `--help` fast."""
