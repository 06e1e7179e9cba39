"""What stands on scikit-learn: the three selectors, and `compare`."""
