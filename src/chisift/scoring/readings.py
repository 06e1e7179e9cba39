"""How each column of a table of categories is read when it is scored: as levels, or in bins."""

from chisift.counting.plan import Pass
from chisift.scoring.request import Request


def as_read(counted: Pass, request: Request) -> Pass:
    """Return the pass with the levels that are to be tested."""
    return counted
