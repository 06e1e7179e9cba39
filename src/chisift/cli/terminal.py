"""Results as lines of text for people."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from chisift import display
from chisift.cli import messages
from chisift.cli.screen import Screen
from chisift.display import GAP, PrintedColumn
from chisift.pipeline.analysis import Analysis
from chisift.results.printed import Printed, printed_lists
from chisift.stats.lists import Lists
from chisift.stats.registry import MEASURES, Counted

if TYPE_CHECKING:
    from chisift.results.comparison import Comparison

_BAR, _SHORTEST_BAR = 16, 4


def lists_tables(screen: Screen, lists: Lists, analysis: Analysis) -> Iterator[str]:
    """Yield a heading and a table for each class; or, for terms that were looked up, for each."""
    unit = "token" if MEASURES[lists.method].counts is Counted.TOKENS else "row"
    is_lookup, has_levels = "rank" not in lists.columns, analysis.method.categorical
    by = "feature" if is_lookup and not has_levels else "class"
    printed = printed_lists(lists, analysis)
    lines_of = defaultdict(list)
    for line, name in enumerate(printed.columns.pop(by).tolist()):
        lines_of[name].append(line)
    layout = _Layout(screen, printed)
    for name in lists.margins if by == "class" else lines_of:
        lines = lines_of[name]
        if by == "class":
            size = lists.margins[name][0]
        else:
            size = lists.columns["in_class"][lines[0]] + lists.columns["outside"][lines[0]]
        yield ""
        yield screen.styled(screen.name(name), "bold") + screen.styled(_size(size, unit), "dim")
        yield from layout.table(lines) if lines else [screen.styled("  nothing marks it", "dim")]
    yield from _remarks(screen, printed)


def _size(size: float, unit: str) -> str:
    if math.isnan(size):
        return ""
    is_whole = size % 1 == 0
    return GAP + (
        display.counted(int(size), unit) if is_whole else f"weight {display.number(size)}"
    )


def overall_table(screen: Screen, printed: Printed) -> Iterator[str]:
    """Yield one ranking, of features or of anything else, and what is needed to read it."""
    yield from ("", *_Layout(screen, printed).table(range(len(printed.bars))))
    yield from _remarks(screen, printed)


def comparison_table(screen: Screen, result: Comparison) -> Iterator[str]:
    """Yield each setting's scores, and the recommendation."""
    from chisift.results.comparison import printed_comparison

    columns, rows = printed_comparison(result).written_out().values(), result.to_dicts()
    styles = ["dim", *("bold" if row == result.recommended else None for row in rows)]
    yield ""
    for line, style in zip(display.table_lines(columns), styles, strict=True):
        yield screen.styled(GAP + (line.replace(" ± ", "+/-") if screen.is_ascii else line), style)
    yield from ("", *screen.paragraph(result.advice))


def _remarks(screen: Screen, printed: Printed) -> list[str]:
    remarks = map(messages.worded, printed.remarks)
    lines = [line for remark in remarks for line in screen.paragraph(remark, "dim")]
    return ["", *lines] if lines else []


class _Layout:
    """Widths that suit all the rows. Short of room, the bar shrinks and goes, then names fold.

    The first column holds the names, and the bar follows the score.
    """

    def __init__(self, screen: Screen, printed: Printed) -> None:
        shown = printed.written_out(screen.name)
        shown.pop("rank", None)  # which the order of the lines shows
        names, *others = shown.values()
        n_before_bar = list(shown).index("score")
        room = screen.width - sum(len(GAP) + column.width for column in others) - len(GAP)
        # No number is ever cut, and only a terminal needs names folded.
        room = max(room, len(names.texts[0]) if screen.is_terminal else names.width)
        bar = min(_BAR, room - names.width - len(GAP))
        self._screen, self._strength = screen, printed.bars.tolist()
        self._bar = bar if bar >= _SHORTEST_BAR and "rank" in printed.columns else 0
        self._names = [_folded(name, room) for name in names.texts]
        firsts = PrintedColumn([parts[0] for parts in self._names])
        before = (column.aligned() for column in (firsts, *others[:n_before_bar]))
        self._before = [GAP + GAP.join(cells) for cells in zip(*before, strict=True)]
        self._after = display.table_lines(others[n_before_bar:]) or [""] * len(names.texts)

    def table(self, rows: Sequence[int]) -> Iterator[str]:
        """Yield the headings and these rows, with bars that are shares of the longest."""
        strengths = [self._strength[row] for row in rows]
        largest = max((each for each in strengths if each < math.inf), default=0) or 1
        yield from (self._screen.styled(line, "dim") for line in self._lines(0, 0))
        for row, strength in zip(rows, strengths, strict=True):
            yield from self._lines(row + 1, min(strength / largest, 1))

    def _lines(self, line: int, share: float) -> list[str]:
        parts = [self._before[line], self._after[line]]
        if self._bar:
            bar = self._screen.bar(share, self._bar)
            parts.insert(1, self._screen.styled(bar, "blue") + " " * (self._bar - len(bar)))
        return [GAP.join(parts).rstrip(" "), *(GAP + part for part in self._names[line][1:])]


def _folded(name: str, width: int) -> list[str]:
    if display.width_of(name) <= width:
        return [name]
    from rich.cells import chop_cells

    return chop_cells(name, width)
