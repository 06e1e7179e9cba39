"""The minimum cell size of a report page, which results that keep no rows must plan for."""

from chisift.arrays import Array, Flags

#: The fewest rows that a term, a level or a class must have.
LEAST_ROWS = 5


def gives_away(n_rows: Array, is_shown: Flags) -> bool:
    """Return whether the classes that are shown, taken from all, would leave only a few rows.

    Where every class is tiny, a page has no more than the result prints.
    """
    return bool(n_rows.max() >= LEAST_ROWS and 0 < n_rows[~is_shown].sum() < LEAST_ROWS)
