"""P-values, and their adjustment for many tests. Everything here takes and gives arrays."""
