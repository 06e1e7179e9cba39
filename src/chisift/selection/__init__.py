"""Choosing features one at a time, and the rules that say how many to keep."""

from chisift.selection import combiners  # noqa: F401 - which registers them
