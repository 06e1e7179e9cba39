"""What all results share: converting, printing and reporting."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from chisift import display, pipeline
from chisift.arrays import Array, Floats, Plain
from chisift.data.annotations import LabelsLike, TextsLike
from chisift.data.frames import UNCONVERTIBLE
from chisift.data.rows import Rows
from chisift.errors import one_of
from chisift.files.formats import FilePath
from chisift.pipeline.analysis import Analysis
from chisift.stats.lists import Lists
from chisift.stats.ranking import Ranking
from chisift.stats.registry import MEASURES, Counted

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

# What people are shown of a result: its columns, with the notes that files leave out.

#: What an analyst reads first of a level.
_SEGMENT = ("rows", "class_rate", "rest_rate", "lift")
#: What those say better.
_OF_TERMS = ("in_class", "outside", "in_rate", "out_rate", "direction")


@dataclass(frozen=True)
class Printed:
    """Columns, the lengths of the rows' bars, and sentences to go below."""

    columns: dict[str, Array]
    strength: Floats
    remarks: list[str]


def ranking_columns(ranking: Ranking, analysis: Analysis | None, n: int | None) -> dict[str, Array]:
    """Return the table of the best ``n`` features, with details if they were asked for."""
    columns = ranking.columns(n)
    if analysis is None or not analysis.listing.details:
        return columns
    return columns | pipeline.detail_columns(analysis, ranking, ranking.best(n))


def printed_ranking(ranking: Ranking, analysis: Analysis | None, n: int | None) -> Printed:
    """Show the best ``n`` features, each with the class that it marks or with how it was read."""
    columns, best, remarks = ranking_columns(ranking, analysis, n), ranking.best(n), []
    columns.pop("low_expected", None)
    if ranking.corrected is not None and MEASURES[ranking.method].is_test:
        lead = {name: columns.pop(name) for name in ("rank", "feature", "score", "log10_p")}
        columns = lead | {"corrected_v": ranking.corrected()[best]} | columns
    if analysis is not None and not analysis.listing.details:
        columns |= pipeline.summary_columns(analysis, ranking, best)
    if ranking.order is not None:
        remarks.append(
            "The order is that of selection, and each score is the one it was taken with."
        )
    elif ranking.is_by_p:
        remarks.append("The order is by p-value.")
    elif "corrected" in columns:
        remarks.append(
            "The order is by the corrected value, less what chance gives to so many levels."
        )
    if "level" in ranking.effects:
        remarks.append("A column without an order has the direction of its most telling level.")
    remarks += _remarks(ranking.method, analysis)
    return Printed(columns, ranking.strength[best], [*remarks, *ranking.notes])


def printed_lists(lists: Lists, analysis: Analysis | None) -> Printed:
    """Show lists, with each line's direction unless all mark their class by being present."""
    columns = dict(lists.columns)
    if lists.absent.any() and "direction" not in columns:
        columns["direction"] = np.where(lists.absent, "absent", "present")
    if "rows" in columns:
        first = [name for name in ("class", "rank", "feature", *_SEGMENT) if name in columns]
        hidden = _OF_TERMS if "log10_q" in columns else (*_OF_TERMS, "woe")
        columns = {name: columns[name] for name in [*first, *columns] if name not in hidden}
    elif np.isnan(columns["in_class"]).all() and len(lists.absent):
        del columns["in_class"], columns["outside"]
    remarks = ["The order is by p-value."] * (lists.is_by_p and "rank" in columns)
    remarks += _remarks(lists.method, analysis)
    return Printed(columns, np.abs(lists.lengths), [*remarks, *lists.notes])


def _remarks(method: str, analysis: Analysis | None) -> list[str]:
    remarks = []
    if MEASURES[method].counts is Counted.VALUES and not (analysis and analysis.method.is_trend):
        remarks.append("A feature marks a class, or is present, if its values are higher there.")
    if analysis and analysis.method.grouped:
        remarks.append("Each group counts once, however many rows it has.")
    if analysis and analysis.method.conditional:
        remarks.append("Scores, p-values, directions and effects allow for the covariates.")
    if analysis and analysis.listing.details and analysis.counts.why_rows_are_needed:
        is_of_counts = MEASURES[method].counts in (Counted.SUMS, Counted.TOKENS)
        is_of_counts |= analysis.method.is_trend
        remarks += ["In a model of the covariates, a ratio is one of odds."] * (not is_of_counts)
    if analysis and analysis.listing.distinct:
        remarks.append("Overlapping terms with nearly the same counts are shown by their longest.")
    return remarks


# What every result table can do: convert itself, and print well.


class Tabular(ABC):
    """A table of named columns."""

    #: Rows shown when printed.
    _shown = 200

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
        import pyarrow as pa

        def convert(column: Array) -> pa.Array:
            try:
                return pa.array(column, from_pandas=True)
            except UNCONVERTIBLE:  # labels of a type that Arrow lacks
                return pa.array([str(value) for value in column])

        return pa.table({name: convert(column) for name, column in self._columns().items()})

    def to_pandas(self) -> "pd.DataFrame":
        """Return a ``pandas.DataFrame``."""
        if find_spec("pandas") is None:
            raise ModuleNotFoundError("This needs pandas. Install it with: pip install pandas")
        return self.to_arrow().to_pandas()

    def to_polars(self) -> Any:
        """Return a ``polars.DataFrame``."""
        import polars

        return polars.from_arrow(self.to_arrow())

    def _printed(self) -> Printed:
        columns = self._columns(self._shown)
        return Printed(columns, np.zeros(len(self)), [])

    def _as_text(self) -> tuple[list[display.PrintedColumn], list[str]]:
        """Return the columns that are shown, and the lines below them."""
        printed, columns = self._printed(), []
        for name, values in printed.columns.items():
            is_measured = values.dtype.kind == "f" and name != "class"  # a label is never rounded
            write = display.number if is_measured else str
            columns.append(display.PrintedColumn.of(name, values[: self._shown], write))
        more = len(self) - self._shown
        return columns, printed.remarks + [f"... and {more:,} more rows"] * (more > 0)

    def __repr__(self) -> str:
        columns, footer = self._as_text()
        return "\n".join([self._title(), *display.table_lines(columns), *footer])

    def _repr_html_(self) -> str:
        columns, footer = self._as_text()
        headings, *rows = zip(*(column.texts for column in columns), strict=True)
        body = _html_row("th", headings) + "".join(_html_row("td", row) for row in rows)
        below = "<br>".join(map(html.escape, footer))
        return f"<table><caption>{html.escape(self._title())}</caption>{body}</table>{below}"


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
