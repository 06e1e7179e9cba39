"""From a table of counts to a score for each feature, and from scores to a choice."""

# Importing a file of measures or combiners registers them.
from chisift.scoring import categorical, combining, conditional, forward, strength, terms, turns  # noqa: F401
