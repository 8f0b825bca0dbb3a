"""Converting cells to the values that models read."""
