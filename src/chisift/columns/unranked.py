"""Why a column is not ranked, and telling an identifier."""

import re
from enum import IntEnum

import numpy as np

from chisift.arrays import Floats
from chisift.columns.values import MOST_VALUES
from chisift.errors import Message

#: Fewer rows cannot show that a column is an identifier.
FEWEST_ROWS = 20
#: A name such as ``store_id`` makes an identifier only if a value has fewer rows on average.
FEW_ROWS_EACH = 10
#: From this length on, a run of whole numbers counts the rows wherever it starts.
LONG_RUN = 200
#: The least share of row numbers that follow the one above.
IN_STEP = 0.75
# "Copy number", "seed number" and "NO" are measurements as often as not.
_OWNERS = "account|case|client|cust|customer|member|order|passenger|patient|person|subject|user"
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|ssn)|id .*|rowid|({_OWNERS})(id| ?no| nr| #)"
    r"|(account|client|customer|invoice|phone|serial) number"
)
_IN_SUCH_NAMES = re.compile("id|ssn|n[oru]|#", re.IGNORECASE)


class Unranked(IntEnum):
    """Why a column is not ranked. Files store these numbers in place of its values."""

    TOO_MANY_VALUES = 0
    NEW_IN_MOST_ROWS = 1
    FREE_TEXT = 2
    ROW_NUMBERS = 3
    IDENTIFIER = 4
    RECURRING_IDENTIFIER = 5
    POINT_IN_DOUBT = 6
    DAY_IN_DOUBT = 7
    NESTED = 8
    UNIT_IN_DOUBT = 9

    def reason(self, is_withheld: bool = False) -> str:
        """Return the cause and the remedy, which quote no cell, as they are stored and sent on."""
        # These two are withheld as they are counted, and their remedies say all.
        is_lost = is_withheld and self not in (Unranked.TOO_MANY_VALUES, Unranked.NESTED)
        further = ", and count all the rows again, as its values were not stored" * is_lost
        return Message(_REASONS[self] + further, most=MOST_VALUES)


_REASONS = {
    Unranked.TOO_MANY_VALUES: (
        "it has over {most:,} different values; to rank it anyway, name it in {nominal}"
    ),
    Unranked.NEW_IN_MOST_ROWS: (
        "it is new in most rows, like an identifier; to rank it anyway, name it in {nominal}"
    ),
    Unranked.FREE_TEXT: "it is free text; to rank its words, use TableSelector or {text}",
    Unranked.ROW_NUMBERS: "it numbers the rows; to rank it anyway, name it in {numeric}",
    Unranked.IDENTIFIER: (
        "it is an identifier; to rank it anyway, name it in {nominal} or {numeric}"
    ),
    Unranked.RECURRING_IDENTIFIER: (
        "it is an identifier with a few rows a value; if those rows are related, name it in "
        "{groups}, or to rank it anyway, in {nominal}"
    ),
    Unranked.POINT_IN_DOUBT: (
        "nothing shows whether the point in its numbers marks decimals or thousands; "
        "say which with {decimal:.} or {decimal:,}"
    ),
    Unranked.DAY_IN_DOUBT: (
        "nothing shows whether the day or the month comes first in its dates; "
        "say which with {dayfirst:True} or {dayfirst:False}"
    ),
    Unranked.NESTED: "it holds lists or records; to rank what they hold, make columns of it",
    Unranked.UNIT_IN_DOUBT: (
        "only some of its numbers have a unit; if all are in that unit, name it in {numeric}"
    ),
}


def has_identifier_name(name: str) -> bool:
    """Return whether a column has a name that only an identifier would have.

    >>> [has_identifier_name(name) for name in ("customerID", "Case No.", "acid", "copy_number")]
    [True, True, False, False]
    """
    if not _IN_SUCH_NAMES.search(name):  # which is quicker, for a table of very many columns
        return False
    words = re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(_IDENTIFIER_NAME.fullmatch(" ".join(words).lower()))


def most_recurring(n_rows: int, n_observed: float) -> float:
    """Return the most values that a column can have without being new in most rows.

    A table of counts is read as the ``n_observed`` rows that it stands for, unless hardly a value
    is in two of its lines.
    """
    return min(n_observed / 2, 0.95 * n_rows)


def numbers_the_rows(numbers: Floats, n_steps: float, n_rows: float, are_rounded: bool) -> bool:
    """Return whether distinct whole numbers count the rows, a few of which may be left out.

    ``n_steps`` of the rows have the number after that of the row above. Ranks, which are the same
    numbers in another order, have few such rows.
    """
    if n_steps < IN_STEP * n_rows or not (are_rounded or len(numbers) >= n_rows - 0.5):
        return False
    span = float(np.ptp(numbers)) + 1
    return 0.99 * n_rows <= span <= 1.2 * n_rows and (0 <= numbers.min() <= 2 or span >= LONG_RUN)
