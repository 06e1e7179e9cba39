"""Whether a first column without a name only numbers the rows, as R and pandas write it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array
from chisift.data.columns.unranked import FEW_ROWS_EACH, IN_STEP, LONG_RUN

#: Any whole number of so many digits fits in 64 bits.
_MOST_DIGITS = 18
#: The rows that may have a word there, such as a footnote, if more rows have a number.
_MOST_WORDS = 5


class Numbering:
    """The cells of such a column, a batch at a time. Runs that count up are kept as their ends."""

    def __init__(self) -> None:
        self._firsts: list[Array] = []
        self._lasts: list[Array] = []
        self._n_numbers = self._n_words = 0

    def add(self, cells: pa.ChunkedArray) -> None:
        """Take in the next rows."""
        cells = pc.ascii_trim_whitespace(cells.cast(pa.string()))
        is_short = pc.less_equal(pc.binary_length(cells), _MOST_DIGITS)
        numbers = cells.filter(pc.and_(pc.ascii_is_decimal(cells), is_short)).cast(pa.int64())
        self._n_numbers += len(numbers)
        self._n_words += len(cells) - len(numbers)
        if len(numbers := numbers.to_numpy()):
            breaks = np.diff(numbers) != 1
            self._firsts.append(numbers[np.r_[True, breaks]])
            self._lasts.append(numbers[np.r_[breaks, True]])

    @property
    def has_many_words(self) -> bool:
        """Whether the column is no row numbers, whatever its other rows hold."""
        return self._n_words > _MOST_WORDS

    def numbers_the_rows(self) -> bool:
        """Return whether each row has its own number, or had in tables that were then joined."""
        if self.has_many_words or self._n_numbers < max(_MOST_WORDS * self._n_words, 1):
            return False
        firsts, lasts = np.concatenate(self._firsts), np.concatenate(self._lasts)
        firsts.sort()
        lasts.sort()
        # The runs that have begun by a number, less those that have ended before it.
        most_rows = (np.arange(1, len(firsts) + 1) - np.searchsorted(lasts, firsts)).max()
        is_in_step = len(firsts) <= (1 - IN_STEP) * self._n_numbers
        is_joined = most_rows * LONG_RUN <= self._n_numbers
        return bool(most_rows == 1 or (is_joined and (is_in_step or most_rows < FEW_ROWS_EACH)))


def are_row_numbers(rows: list[list[str]]) -> bool:
    """Return whether the first cells of some rows number them.

    >>> [are_row_numbers([[cell] for cell in cells]) for cells in ("729", "727", "7x9")]
    [True, False, False]
    """
    numbering = Numbering()
    numbering.add(pa.chunked_array([[row[0] for row in rows]], pa.string()))
    return numbering.numbers_the_rows()
