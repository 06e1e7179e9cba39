"""Results as tables for people. Users' text goes in as `Text`, so it is never read as markup."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.cells import cell_len
from rich.console import Console, JustifyMethod, RenderableType
from rich.table import Table
from rich.text import Text

from chisift import display
from chisift.arrays import Plain
from chisift.report.findings import Findings, Trials
from chisift.results.printing import Printed, printed_lists
from chisift.scoring.effects import EFFECTS
from chisift.scoring.lists import Lists
from chisift.scoring.registry import MEASURES, Counted

_BAR, _SHORTEST_BAR, _GAP, _LONGEST_NAME = 16, 4, 2, 60
#: The columns that are shown after the score and its bar, in order, with their headings.
_HEADINGS = {
    "log10_p": "p",
    "df": "df",
    "in_class": "in class",
    "outside": "outside",
    "class_rate": "% in class",
    "in_rate": "rate in",
    "out_rate": "rate out",
    "log_ratio": "log2 ratio",
    "log_ratio_low": "95% interval",
    "log10_q": "q",
    "direction": "direction",
    "marks": "marks",
    "read_as": "read as",
}
_WORDS = ("direction", "marks", "read_as")


def lists_tables(
    console: Console, lists: Lists, findings: Findings, noun: str, by: str = "class"
) -> Iterator[RenderableType]:
    """Yield a heading and a table for each class or, ``by`` feature, for each of those."""
    unit = "token" if MEASURES[lists.method].counts is Counted.TOKENS else "row"
    printed = printed_lists(lists, findings)
    if "class_rate" in printed.columns and not findings.listing.details:  # a look-up, in brief
        for name in ("log10_q", *(EFFECTS if by == "class" else ["class_rate"])):
            del printed.columns[name]
    layout = _Layout(
        console, printed, *(("feature", noun) if by == "class" else ("class", "class"))
    )
    groups = defaultdict(list)
    for row in layout.rows:
        groups[row[by]].append(row)
    for name in lists.margins if by == "class" else groups:
        first = groups[name][:1]
        size = (
            lists.margins[name][0] if by == "class" else first[0]["in_class"] + first[0]["outside"]
        )
        is_whole = size % 1 == 0
        total = display.counted(int(size), unit) if is_whole else f"weight {display.number(size)}"
        yield Text.assemble("\n", (_name(console, name), "bold"), (f"  {total}", "dim"))
        yield layout.table(groups[name]) if first else Text("  nothing marks it", "dim")
    yield from _remarks(printed)


def overall_table(console: Console, printed: Printed, noun: str) -> Iterator[RenderableType]:
    """Yield one ranking, and what is needed to read it."""
    layout = _Layout(console, printed, "feature", noun)
    yield from ("", layout.table(layout.rows))
    yield from _remarks(printed)


def _remarks(printed: Printed) -> list[Text]:
    return [Text("\n".join(["", *printed.remarks]), "dim")] if printed.remarks else []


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

    def __init__(self, console: Console, printed: Printed, key: str, noun: str) -> None:
        self._console, self._key, self._noun = console, key, noun
        marks = {"rough": printed.rough, "strength": printed.strength}
        self.rows = rows = display.records(printed.columns | marks)
        shown = ["score", *(key for key in _HEADINGS if key in printed.columns)]
        if all(row.get("df") == 1 for row in rows) and "df" in shown:
            shown.remove("df")
        cells = {key: [self._cell(row, key) for row in rows] for key in shown}
        self._widths = {
            key: max(map(cell_len, [_HEADINGS.get(key, key), *column]))
            for key, column in cells.items()
            if any(column) or key == "score"
        }
        names = max([len(noun), *(cell_len(_name(console, row[key])) for row in rows)])
        needed = _GAP + sum(width + _GAP for width in self._widths.values())
        least = len(noun) if console.is_terminal else names  # no number is ever cut
        console.width = max(console.width, needed + least)
        room = console.width - needed
        self._names = max(min(names, room), len(noun))
        self._bar = min(_BAR, room - names - _GAP) if "rank" in printed.columns else 0

    def table(self, rows: list[Plain]) -> Table:
        """Return a table whose bars are shares of its longest."""
        table = _table(self._noun, [])
        table.columns[0].width = self._names
        has_bar = self._bar >= _SHORTEST_BAR
        for key, width in self._widths.items():
            side: JustifyMethod = "left" if key in _WORDS else "right"
            table.add_column(_HEADINGS.get(key, key), justify=side, no_wrap=True, width=width)
            if key == "score" and has_bar:
                table.add_column("", no_wrap=True, width=self._bar)
        largest = (
            max((row["strength"] for row in rows if row["strength"] < math.inf), default=0) or 1
        )
        for row in rows:
            score, *others = (Text(self._cell(row, key)) for key in self._widths)
            bar = [self._drawn(min(row["strength"] / largest, 1))] if has_bar else []
            table.add_row(Text(_name(self._console, row[self._key])), score, *bar, *others)
        return table

    def _cell(self, row: Plain, key: str) -> str:
        value = row[key]
        if key in _WORDS:
            return "" if value is None else _name(self._console, value)
        if math.isnan(value):
            return ""
        if key == "log10_p":
            return display.pvalue(value) + ("*" if row["rough"] else "")
        if key == "log_ratio_low":
            return f"{value:.2f} to {row['log_ratio_high']:.2f}"
        if key.endswith("_rate"):
            return f"{100 * value:.3g}%"
        if key == "log_ratio":
            return f"{value:.2f}"
        return display.pvalue(value) if key == "log10_q" else display.number(value)

    def _drawn(self, share: float) -> Text:
        whole, eighths = divmod(round(8 * share * self._bar), 8)
        if self._console.options.ascii_only:
            return Text("#" * whole, "blue")
        return Text("█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip(), "blue")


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
