"""Choosing features one at a time, and the rules that say how many to keep."""

# Importing a module registers its way to combine classes.
from chisift.selection import (
    forward,  # noqa: F401
    round_robin,  # noqa: F401
)
