"""Which method, and how many features? Answered by cross-validating a classifier."""
