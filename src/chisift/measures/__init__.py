"""The statistics: a score for each feature, from a table of counts."""

# Importing a module registers its measures and its ways to combine classes.
from chisift.measures import adjusted, categorical, combining, term_strength, terms  # noqa: F401
