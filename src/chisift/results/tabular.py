"""What all results share: converting, printing and reporting."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from chisift import display
from chisift.arrays import Array, Plain
from chisift.data.annotations import LabelsLike, TextsLike
from chisift.data.frames import UNCONVERTIBLE
from chisift.data.rows import Rows
from chisift.errors import one_of
from chisift.files.formats import FilePath
from chisift.pipeline.analysis import Analysis
from chisift.pipeline.times import has_times
from chisift.results.printed import Printed
from chisift.stats.lists import Lists
from chisift.stats.ranking import Ranking

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


#: The most rows that a result prints of itself.
MOST_SHOWN = 200


class Tabular(ABC):
    """A table of named columns."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def _columns(self, n_rows: int | None = None) -> dict[str, Array]:
        """Return the columns, or their first rows."""

    @abstractmethod
    def _title(self) -> str: ...

    def to_dicts(self, n_rows: int | None = None) -> list[Plain]:
        """Return the rows, or the first of them, as dictionaries of plain Python values."""
        return display.records(self._columns(n_rows))

    def to_arrow(self) -> "pa.Table":
        """Return a ``pyarrow.Table``. A p-value that does not exist is null."""
        return _as_arrow(self._columns())

    def to_pandas(self) -> "pd.DataFrame":
        """Return a ``pandas.DataFrame``."""
        if find_spec("pandas") is None:
            raise ModuleNotFoundError("This needs pandas. Install it with: pip install pandas")
        columns = self._columns()
        frame = _as_arrow(columns).to_pandas()
        for name in (each for each in columns if has_times(each, columns[each])):
            frame[name] = columns[name]  # Arrow has no column for dates among numbers
        return frame

    def to_polars(self) -> Any:
        """Return a ``polars.DataFrame``."""
        import polars

        return polars.from_arrow(self.to_arrow())

    @abstractmethod
    def _printed(self) -> Printed: ...

    def _as_text(self) -> tuple[list[display.PrintedColumn], list[str]]:
        """Return the columns that are shown, and the lines below them."""
        printed = self._printed()
        columns = {name: values[:MOST_SHOWN] for name, values in printed.columns.items()}
        more = len(self) - len(next(iter(columns.values())))
        below = [f"... and {display.counted(more, 'more row')}"] * (more > 0) + printed.remarks
        return list(replace(printed, columns=columns).written_out().values()), below

    def __repr__(self) -> str:
        columns, footer = self._as_text()
        return "\n".join([self._title(), *display.table_lines(columns), *footer])

    def _repr_html_(self) -> str:
        columns, footer = self._as_text()
        headings, *rows = zip(*(column.texts for column in columns), strict=True)
        body = _html_row("th", headings) + "".join(_html_row("td", row) for row in rows)
        below = "<br>".join(map(html.escape, footer))
        return f"<table><caption>{html.escape(self._title())}</caption>{body}</table>{below}"


def _as_arrow(columns: dict[str, Array]) -> "pa.Table":
    import pyarrow as pa

    def convert(column: Array) -> pa.Array:
        try:
            return pa.array(column, from_pandas=True)
        except UNCONVERTIBLE:  # labels of a type that Arrow lacks, or dates among numbers
            return pa.array([None if value is None else str(value) for value in column])

    return pa.table({name: convert(column) for name, column in columns.items()})


def _html_row(tag: str, cells: Iterable[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"


class Listed(Tabular):
    """A table that is at hand in full. Indexing gives a column, and iterating the rows."""

    def __init__(self, columns: dict[str, Array]) -> None:
        self._data = columns

    def __getitem__(self, column: str) -> Array:
        one_of("column", column, self._data)
        return self._data[column]

    def __iter__(self) -> Iterator[Plain]:
        return iter(self.to_dicts())

    def __len__(self) -> int:
        return len(next(iter(self._data.values())))

    def _columns(self, n_rows: int | None = None) -> dict[str, Array]:
        return {name: column[:n_rows] for name, column in self._data.items()}


class Reported:
    """A result that was found in counts, which its page shows beside it."""

    _found: Ranking | Lists
    _analysis: Analysis | None

    @property
    def notes(self) -> list[str]:
        """What is printed below the table: what was joined or left out, and why."""
        return list(map(str, self._found.notes))

    def report(
        self, path: FilePath, texts: TextsLike | None = None, labels: LabelsLike | None = None
    ) -> None:
        """Write an HTML page of aggregates. Given the texts and their labels, it quotes them."""
        from chisift.results.report.ranking import write_ranking

        if self._analysis is None:
            raise ValueError(
                "This result's pickle lacks what a report needs: it is from release 0.1.0, or its "
                "test reads the rows. Make it again from its counts or its data."
            )
        if texts is not None and labels is None and not isinstance(texts, Rows):
            raise ValueError("Passages are shown by class. Give labels beside the texts.")
        quoted = (
            None if texts is None else [texts if isinstance(texts, Rows) else Rows(texts, labels)]
        )
        self._analysis.counts.check_rows()
        write_ranking(path, self._analysis, self._found, quoted)
