"""Dask: each block is counted by one task on one thread, and the tables are merged in a tree."""
