"""Results as tables for people. Users' text goes in as `Text`, so it is never read as markup."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.measure import Measurement
from rich.table import Table
from rich.text import Text

from chisift import display
from chisift.measures.registry import MEASURES, Counted

if TYPE_CHECKING:
    from chisift.counts.top import TopFeatures
    from chisift.evaluation.comparison import Comparison
    from chisift.tables import table as tables

_BAR, _WIDEST_NAME = 16, 40


class _Bar:
    """A share of the column's width, in whatever characters the output can take."""

    def __init__(self, value: float, largest: float) -> None:
        self._share = abs(value) / largest if largest else 0.0

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        whole, eighths = divmod(round(8 * self._share * options.max_width), 8)
        bar = "#" * whole if options.ascii_only else "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
        yield Text(bar, "blue")

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(2, _BAR)


def top_tables(top: TopFeatures, table: tables.Table) -> Iterator[RenderableType]:
    """Yield a heading and a table for each class."""
    unit = "token" if MEASURES[top.method].counts is Counted.TOKENS else "row"
    groups = {label: list(rows) for label, rows in itertools.groupby(top, lambda row: row["class"])}
    width = max(map(cell_len, map(_name, top["feature"])), default=0)
    for label, (size, _) in top._margins.items():
        total = (
            display.counted(int(size), unit) if size % 1 == 0 else f"weight {display.number(size)}"
        )
        yield Text.assemble("\n", (_name(label), "bold"), (f"  {total}", "dim"))
        if label not in groups:
            yield Text("  nothing marks this class", "dim")
            continue
        counts = {"in class": "in_class", "outside": "outside"}
        yield _ranking(groups[label], "term" if table.kind == "text" else "feature", counts, width)


def overall_table(rows: list[dict[str, Any]]) -> Iterator[RenderableType]:
    """Yield one ranking."""
    yield ""
    yield _ranking(rows, "feature", {"df": "df"} if rows and "df" in rows[0] else {})
    if any(row.get("low_expected") for row in rows):
        yield Text("\n* An expected count is under 5, so this p-value is only rough.", "dim")


def comparison_table(result: Comparison) -> Iterator[RenderableType]:
    """Yield each setting's scores, and the recommendation."""
    table, recommended = _table("method", ["features", "macro-F1", "micro-F1"]), result.recommended
    for row in result:
        scores = (f"{row[name]:.3f} ± {row[f'{name}_se']:.3f}" for name in ("macro_f1", "micro_f1"))
        style = "bold" if row == recommended else None
        table.add_row(Text(row["method"]), f"{row['k']:,}", *scores, style=style)
    yield from ("", table, "", Text(result.advice))


def _ranking(
    rows: list[dict[str, Any]], noun: str, counts: dict[str, str], width: int = 0
) -> Table:
    has_p = any(not math.isnan(row["log10_p"]) for row in rows)
    table = _table(noun, ["score", "", *["p"] * has_p, *counts])
    table.columns[0].min_width, table.columns[1].min_width = min(width, 24), 7
    table.columns[2].justify, table.columns[2].no_wrap = "left", False
    largest = max((abs(row["score"]) for row in rows), default=0)
    for row in rows:
        p = display.pvalue(row["log10_p"]) + "*" * row.get("low_expected", False)
        table.add_row(
            Text(_name(row["feature"])),
            display.number(row["score"]),
            _Bar(row["score"], largest),
            *[p] * has_p,
            *(display.number(row[name]) for name in counts.values()),
        )
    return table


def _table(name: str, numbers: Sequence[str]) -> Table:
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim")
    table.add_column(name, overflow="fold")
    for heading in numbers:
        table.add_column(heading, justify="right", no_wrap=True, min_width=9 * (heading == "p"))
    return table


def _name(value: object) -> str:
    return display.shortened(display.printable(value), _WIDEST_NAME)
