"""From a table of counts to a score for each feature."""

# Importing a file of measures registers them.
from chisift.scoring import categorical, strength, terms  # noqa: F401
