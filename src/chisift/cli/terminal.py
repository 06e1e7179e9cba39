"""Results as tables for people. Users' text is never read as markup."""

import math
from collections import defaultdict
from collections.abc import Iterator

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from chisift import display
from chisift.arrays import Plain
from chisift.listing.effects import EFFECTS
from chisift.listing.lists import Lists
from chisift.report.findings import Findings, Trials
from chisift.results.printing import Printed, printed_lists
from chisift.scoring.registry import MEASURES, Counted

_BAR, _SHORTEST_BAR, _LONGEST_NAME, _GAP = 16, 4, 60, "  "
_DIM, _BLUE = Style(dim=True), Style(color="blue")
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
        yield Text.assemble("\n", (layout.name(name), "bold"), (f"  {total}", "dim"))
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
    sign = "+-" if console.options.ascii_only else " ± "
    lines = [["method", "features", *trials.metrics.values()]]
    for row in trials.rows:
        scores = (f"{row[name]:.3f}{sign}{row[f'{name}_se']:.3f}" for name in trials.metrics)
        lines.append([row["method"], f"{row['k']:,}", *scores])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    styles = ["dim", *("bold" if row == trials.recommended else "" for row in trials.rows)]
    yield ""
    for (name, *cells), style in zip(lines, styles, strict=True):
        yield Text(_GAP.join(["", name.ljust(first), *map(str.rjust, cells, widths)]), style)
    yield from ("", Text(trials.advice))


class _Layout:
    """Widths that suit all the rows. Short of room, the bar shrinks and goes, then names fold.

    The lines are padded here, since Rich's own tables take a millisecond a row.
    """

    def __init__(self, console: Console, printed: Printed, key: str, noun: str) -> None:
        self._encoding, self._is_ascii = console.encoding, console.options.ascii_only
        marks = {"rough": printed.rough, "strength": printed.strength}
        self.rows = rows = display.records(printed.columns | marks)
        shown = ["score", *(key for key in _HEADINGS if key in printed.columns)]
        if all(row.get("df") == 1 for row in rows) and "df" in shown:
            shown.remove("df")
        columns = [self._column(key) for key in shown]
        score, *others = columns[:1] + [
            cells for cells in columns[1:] if "".join(cells[1:]).strip()
        ]
        names = [noun, *(self.name(row[key]) for row in rows)]
        rests = [_GAP.join(cells) for cells in zip(*others, strict=True)] or [""] * len(names)
        self._heading, *lines = zip(names, score, rests, strict=True)
        for row, line in zip(rows, lines, strict=True):
            row["line"] = line
        longest = max(map(cell_len, names))
        needed = len(_GAP) * (2 + bool(others)) + len(score[0]) + len(rests[0])
        least = len(noun) if console.is_terminal else longest  # no number is ever cut
        room = max(console.width - needed, least)
        self._names = min(longest, room)
        self._bar = min(_BAR, room - longest - len(_GAP)) if "rank" in printed.columns else 0

    def table(self, rows: list[Plain]) -> Segments:
        """Return a table whose bars are shares of its longest."""
        largest = max((row["strength"] for row in rows if row["strength"] < math.inf), default=0)
        parts = self._line(*self._heading, 0, _DIM)
        for row in rows:
            name, score, rest = row["line"]
            parts += self._line(name, score, rest, min(row["strength"] / (largest or 1), 1), None)
        return Segments(parts)

    def name(self, value: object) -> str:
        """Return a term or a label in characters that the output can take."""
        name = display.shortened(display.printable(value), _LONGEST_NAME)
        name = name.replace("…", "...") if self._is_ascii else name
        return name.encode(self._encoding, "backslashreplace").decode(self._encoding)

    def _line(
        self, name: str, score: str, rest: str, share: float, style: Style | None
    ) -> list[Segment]:
        first, *folded = chop_cells(name, self._names) if cell_len(name) > self._names else [name]
        bar = self._drawn(share).ljust(self._bar) + _GAP if self._bar >= _SHORTEST_BAR else ""
        return [
            Segment(_GAP.join(["", set_cell_size(first, self._names), score, ""]), style),
            Segment(bar, _BLUE),
            Segment(rest.rstrip(), style),
            Segment("".join(f"\n{_GAP}{part}" for part in folded) + "\n"),
        ]

    def _column(self, key: str) -> list[str]:
        """Return a column's heading and cells, all of one width."""
        cells = [_HEADINGS.get(key, key), *(self._cell(row, key) for row in self.rows)]
        width = max(map(cell_len if key in _WORDS else len, cells))
        return [
            set_cell_size(cell, width) if key in _WORDS else cell.rjust(width) for cell in cells
        ]

    def _cell(self, row: Plain, key: str) -> str:
        value = row[key]
        if key in _WORDS:
            return "" if value is None else self.name(value)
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

    def _drawn(self, share: float) -> str:
        whole, eighths = divmod(round(8 * share * self._bar), 8)
        return "#" * whole if self._is_ascii else "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()
