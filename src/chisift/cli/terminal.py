"""Results as tables for people. Users' text goes in as `Text`, so it is never read as markup."""

import itertools
import math
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from chisift import display
from chisift.arrays import Plain
from chisift.report.findings import Trials
from chisift.scoring.lists import Lists
from chisift.scoring.registry import MEASURES, Counted

_BAR, _SHORTEST_BAR, _GAP, _LONGEST_NAME = 16, 4, 2, 60
_HEADINGS = {"log10_p": "p", "in_class": "in class"}


def top_tables(console: Console, top: Lists, noun: str) -> Iterator[RenderableType]:
    """Yield a heading and a table for each class."""
    unit = "token" if MEASURES[top.method].counts is Counted.TOKENS else "row"
    listed = display.records(top.columns)
    layout = _Layout(console, listed, noun, ["in_class", "outside"])
    groups = {label: list(rows) for label, rows in itertools.groupby(listed, lambda r: r["class"])}
    for label, (size, _) in top.margins.items():
        total = (
            display.counted(int(size), unit) if size % 1 == 0 else f"weight {display.number(size)}"
        )
        yield Text.assemble("\n", (_name(console, label), "bold"), (f"  {total}", "dim"))
        yield layout.table(groups[label]) if label in groups else Text("  nothing marks it", "dim")


def overall_table(console: Console, rows: list[Plain], noun: str) -> Iterator[RenderableType]:
    """Yield one ranking, and what is needed to read it."""
    degrees = {row.get("df", 1) for row in rows}
    yield from ("", _Layout(console, rows, noun, ["df"] * bool(degrees - {1})).table(rows))
    remarks = ["The order is by p, since the degrees of freedom differ."] * (len(degrees) > 1)
    if any(row.get("low_expected") for row in rows):
        remarks.append("* An expected count is under 5, so this p-value is only rough.")
    if remarks:
        yield Text("\n".join(["", *remarks]), "dim")


def comparison_table(console: Console, trials: Trials) -> Iterator[RenderableType]:
    """Yield each setting's scores, and the recommendation."""
    table = _table("method", ["features", *trials.metrics.values()])
    sign = "+-" if console.options.ascii_only else " ± "
    for row in trials.rows:
        scores = (f"{row[name]:.3f}{sign}{row[f'{name}_se']:.3f}" for name in trials.metrics)
        style = "bold" if row == trials.recommended else None
        table.add_row(Text(row["method"]), f"{row['k']:,}", *scores, style=style)
    yield from ("", table, "", Text(trials.advice))


class _Layout:
    """Widths that suit all the rows. Short of room, the bar shrinks and goes, then names fold."""

    def __init__(self, console: Console, rows: list[Plain], noun: str, counts: list[str]) -> None:
        self._console, self._noun = console, noun
        has_p = any(not math.isnan(row["log10_p"]) for row in rows)
        self._widths = {
            key: max([len(_HEADINGS.get(key, key)), *(len(_cell(row, key)) for row in rows)])
            for key in ["score", *["log10_p"] * has_p, *counts]
        }
        names = max([len(noun), *(cell_len(_name(console, row["feature"])) for row in rows)])
        room = console.width - _GAP - sum(width + _GAP for width in self._widths.values())
        self._names = max(min(names, room), len(noun))
        self._bar = min(_BAR, room - names - _GAP)

    def table(self, rows: list[Plain]) -> Table:
        """Return a table whose bars are shares of its largest score."""
        headings = [_HEADINGS.get(key, key) for key in self._widths]
        widths = [self._names, *self._widths.values()]
        if has_bar := self._bar >= _SHORTEST_BAR:
            headings.insert(1, "")
            widths.insert(2, self._bar)
        table = _table(self._noun, headings)
        for column, width in zip(table.columns, widths, strict=True):
            column.width = width
        if has_bar:
            table.columns[2].justify = "left"
        largest = max((abs(row["score"]) for row in rows), default=0) or 1
        for row in rows:
            score, *others = (_cell(row, key) for key in self._widths)
            bar = [self._drawn(abs(row["score"]) / largest)] if has_bar else []
            table.add_row(Text(_name(self._console, row["feature"])), score, *bar, *others)
        return table

    def _drawn(self, share: float) -> Text:
        whole, eighths = divmod(round(8 * share * self._bar), 8)
        if self._console.options.ascii_only:
            return Text("#" * whole, "blue")
        return Text("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), "blue")


def _cell(row: Plain, key: str) -> str:
    if key == "log10_p":
        return display.pvalue(row[key]) + ("*" if row.get("low_expected") else "")
    return display.number(row[key])


def _table(name: str, numbers: Sequence[str]) -> Table:
    table = Table(box=None, padding=(0, 0, 0, _GAP), header_style="dim")
    table.add_column(name, overflow="fold")
    for heading in numbers:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def _name(console: Console, value: object) -> str:
    """Return a term or a label in characters that the output can take."""
    name = display.shortened(display.printable(value), _LONGEST_NAME)
    name = name.replace("…", "...") if console.options.ascii_only else name
    return name.encode(console.encoding, "backslashreplace").decode(console.encoding)
