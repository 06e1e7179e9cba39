"""Pairs of columns that matter together, beyond what each does alone."""
