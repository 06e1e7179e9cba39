"""A file's weights as numbers, which unlike features must be known as each batch is counted."""

from collections.abc import Callable, Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa

from chisift.arrays import Floats
from chisift.columns.cells import BARE, BARE_EXPONENT, Cells, Kind, read_cells
from chisift.files.readers.cells import distinct_strings


class WeightReader:
    """Reads batches of one column. ``column`` reads all of it, if only that can settle a doubt."""

    def __init__(
        self, column: Callable[[], Iterable[pa.ChunkedArray]], decimal: str | None
    ) -> None:
        self._column, self._decimal = column, decimal

    def read(self, column: pa.ChunkedArray) -> Floats:
        """Return the cells as numbers, with NaN for any that is not plainly one."""
        if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
            return np.array(column.cast(pa.float64(), safe=False).to_numpy())
        encoded = distinct_strings(column)
        cells = _cells(encoded)
        commas, mark = cells.kinds == Kind.COMMA_IN_DOUBT, self._decimal
        if commas.any() or (cells.kinds == Kind.POINT_IN_DOUBT).any():
            mark = mark or _decimal_mark(cells) or self._mark_in_any_row
        is_number = (
            cells.is_number & cells.written(BARE, BARE_EXPONENT) & ~(commas & (mark is None))
        )
        numbers = np.where(is_number, cells.with_mark(mark == ","), np.nan)
        weights: Floats = numbers[encoded.indices.to_numpy()]
        return weights

    @cached_property
    def _mark_in_any_row(self) -> str | None:
        marks = (_decimal_mark(_cells(distinct_strings(batch))) for batch in self._column())
        return next(filter(None, marks), None)


def _cells(encoded: pa.DictionaryArray) -> Cells:
    return read_cells(encoded.dictionary.fill_null(""))


def _decimal_mark(cells: Cells) -> str | None:
    if (cells.kinds == Kind.DECIMAL_COMMA).any():
        return ","
    return "." if (cells.kinds == Kind.DECIMAL_POINT).any() else None
