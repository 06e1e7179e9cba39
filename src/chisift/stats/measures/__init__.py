"""The statistics: a score for each feature, from a table of counts."""

# Importing a module registers its measures and its ways to combine classes.
from chisift.stats.measures import (
    adjusted,  # noqa: F401
    categorical,  # noqa: F401
    combining,  # noqa: F401
    term_strength,  # noqa: F401
    terms,  # noqa: F401
)
