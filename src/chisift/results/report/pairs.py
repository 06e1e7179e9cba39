"""What the page of pairs shows: their table, and a heat map of each."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from chisift import display
from chisift.arrays import Array, Floats, Offsets, Plain
from chisift.data.privacy import LEAST_ROWS, gives_away
from chisift.files.formats import FilePath
from chisift.results.report.disclosure import shown_cells
from chisift.results.report.holdings import short
from chisift.results.report.page import Heading, write_page
from chisift.selection.conditions import Condition

if TYPE_CHECKING:
    from chisift.selection.pairs.found import PairLine, PairList

#: The pairs that have a heat map.
_MAPS = 50
_WITHHELD, _OTHERS = "(withheld)", "(other)"
_REDUCED = (
    "The rows of a withheld class are left out of every number here, and so is any pair that "
    "cannot be tested without them. The numbers may therefore differ from the result's."
)


@dataclass(frozen=True)
class HeatMap:
    """A class's rate for each two levels of a pair. Levels of too few rows are left out."""

    line: "PairLine"
    label: str
    down: list[str]
    across: list[str]
    rows: Offsets
    #: The rate, and what it would be without an interaction. NaN in a cell that is withheld.
    rates: Floats
    expected: Floats
    #: Which cell is the pair's most telling segment, and its name, unless it is withheld.
    segment: tuple[int, int] | None
    segment_name: str

    @classmethod
    def of(cls, line: "PairLine", found: "PairList", has_totals: bool) -> "HeatMap":
        """Draw the class of the pair's most telling segment.

        ``has_totals`` says that a reader may know each level's rows, as from the other maps.
        """
        pair, segment, n_rows = line.pair, line.pair.segment, _unweighted(line, found)
        place, class_rows = (segment.first_level, segment.second_level), n_rows.sum(axis=(0, 1))
        is_named = class_rows >= LEAST_ROWS
        rows, n_rows = pair.table.sum(axis=2), n_rows.sum(axis=2)
        are_common = [n_rows.sum(axis=axis) >= LEAST_ROWS for axis in (1, 0)]
        printed = np.zeros(rows.shape, np.bool_)
        printed[place] = are_common[0][place[0]] and are_common[1][place[1]] and rows[place] > 0
        lines = np.indices(rows.shape).reshape(2, -1) if has_totals else ()
        is_shown = shown_cells(n_rows.ravel(), printed.ravel(), list(lines)).reshape(rows.shape)
        is_shown &= is_named[segment.label] or not has_totals
        down, across = (np.flatnonzero(is_shown.any(axis=axis)).tolist() for axis in (1, 0))
        sides = zip((line.first_conditions, line.second_conditions), are_common, strict=True)
        first, second = ([_discreet(c, common.all()) for c in side] for side, common in sides)
        kept, masked = np.ix_(down, across), np.where(is_shown, 1, np.nan)
        return cls(
            line,
            display.printable(found.classes[segment.label]),
            [first[i].short_name for i in down],
            [second[j].short_name for j in across],
            rows[kept],
            (pair.table[:, :, segment.label] / (rows * masked))[kept],
            (pair.expected[:, :, segment.label] / (rows * masked))[kept],
            (down.index(place[0]), across.index(place[1])) if is_shown[place] else None,
            f"{first[place[0]].name} and {second[place[1]].name}" if is_shown[place] else _WITHHELD,
        )

    def of_segment(self) -> Plain:
        """Return what the table of pairs says of the segment."""
        if (at := self.segment) is None:
            numbers = dict.fromkeys(("rows", "class_rate", "expected_rate"))
            return numbers | {"segment": self.segment_name, "class": ""}
        rows, rate, expected = short(np.array([self.rows[at], self.rates[at], self.expected[at]]))
        numbers = {"rows": rows, "class_rate": rate, "expected_rate": expected}
        return numbers | {"segment": self.segment_name, "class": self.label}

    def cells(self) -> list[list[Plain | None]]:
        """Return each cell for the template, with its ``shade`` from 0 to 1."""
        shades = self.rates / (np.nanmax(self.rates, initial=0) or 1)
        numbers = {
            "rows": self.rows,
            "rate": self.rates,
            "expected": self.expected,
            "shade": shades,
        }
        return [
            [
                None if np.isnan(cell["rate"]) else cell
                for cell in display.records({name: each[i] for name, each in numbers.items()})
            ]
            for i in range(len(self.down))
        ]


def without_small_classes(found: "PairList") -> "PairList":
    """Return the pairs tested without the withheld classes, if the totals would give those away."""
    rows = _unweighted(found.lines[0], found).sum(axis=(0, 1)) if found.lines else np.zeros(1)
    if not gives_away(rows, is_kept := rows >= LEAST_ROWS):
        return found
    from chisift.selection.pairs.search import tested_again
    from chisift.stats.significance.tails import log10_qvalues

    lines = [
        replace(line, pair=pair, unweighted=_unweighted(line, found) * is_kept)
        for line in found.lines
        if (pair := tested_again(line.pair, is_kept))
    ]
    lines.sort(key=lambda line: line.pair.log10_p)
    log10_q = log10_qvalues(np.array([line.pair.log10_p for line in lines]), found.n_tests)
    return replace(
        found,
        lines=[
            replace(line, pair=replace(line.pair, log10_q=q))
            for line, q in zip(lines, log10_q.tolist(), strict=True)
        ],
        n_rows=found.n_rows - int(rows[~is_kept].sum()),
        notes=[*found.notes, _REDUCED],
    )


def _unweighted(line: "PairLine", found: "PairList") -> Array:
    """Return the rows that each cell of a pair's table is sure to have, whatever they weigh."""
    if line.unweighted is not None:
        return line.unweighted
    table = line.pair.table  # which, in a pickle of format 3, may be of weights
    return table if table.sum() == found.n_rows else np.minimum(table, 1)


def _discreet(level: Condition, are_all_common: bool) -> Condition:
    """Return a pooled level without the names of others, perhaps rare, that its own mentions."""

    def cut(name: str) -> str:
        if level.is_negated and level.term is None and not are_all_common:  # "plan != gold"
            name = name.removesuffix(level.short_name) + _OTHERS if "!=" in name else name
        return display.printable(
            re.sub(r"(?s) \(or (?!missing\)$).*\)$", " (or other values)", name)
        )

    return replace(level, name=cut(level.name), short_name=cut(level.short_name))


def _names_a_rare_term(line: "PairLine", found: "PairList") -> bool:
    """Return whether a column of the pair is a term, present in only a few rows."""
    n_rows, sides = _unweighted(line, found), (line.first_conditions, line.second_conditions)
    present = n_rows[-1].sum(), n_rows[:, -1].sum()
    return any(side[-1].term and n < LEAST_ROWS for side, n in zip(sides, present, strict=True))


def write_pairs(path: FilePath, found: "PairList", heading: Heading | None = None) -> None:
    """Write the page of the pairs of columns that interact."""
    heading, found = heading or Heading(), without_small_classes(found)
    sizes = [(found.n_rows, "row"), (len(found.classes), "class"), (found.n_columns, "column")]
    others = "the other columns' separate effects and for " * found.is_adjusted
    facts = {
        "Counted": ", ".join(display.counted(*size) for size in sizes) + ".",
        "Method": "A pair's score is G² against a model in which each column has its own effect "
        f"and no more. The adjusted p allows for {others}"
        f"{display.counted(found.n_tests, 'test')}.",
        "Privacy": "This page holds counts and scores, and no row of the data. It withholds levels "
        f"and cells of fewer than {LEAST_ROWS} rows, and any others from which subtraction would "
        "give those. A class of so few rows is withheld too.",
    }
    found = replace(found, lines=[e for e in found.lines if not _names_a_rare_term(e, found)])
    maps = [HeatMap.of(line, found, has_totals=True) for line in found.lines]
    columns = {
        name: np.array(
            short(column) if column.dtype.kind in "fiu" else list(map(display.printable, column)),
            object,
        )
        for name, column in found.columns().items()
    }
    rows = [
        row | each.of_segment() for row, each in zip(display.records(columns), maps, strict=True)
    ]
    public = {str(name) for line in found.lines for name in (line.first, line.second)}
    heading = replace(heading, warnings=[*heading.warnings, *found.remarks()], public=public)
    content = {"facts": facts, "maps": maps[:_MAPS], "least": LEAST_ROWS}
    write_page(path, "pairs.html", heading, content, {"rows": rows})
