"""A steady rise or fall over the label. `chisift.stats.significance.trend` has the tests."""
