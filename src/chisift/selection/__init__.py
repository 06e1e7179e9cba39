"""From scores to a choice of features."""
