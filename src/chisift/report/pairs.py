"""What the page of pairs shows: their table, and a heat map of each."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from chisift import display
from chisift.arrays import Floats, Offsets, Plain
from chisift.files.archive import FilePath
from chisift.report.disclosure import LEAST_ROWS
from chisift.report.holdings import short
from chisift.report.page import Heading, write_page

if TYPE_CHECKING:
    from chisift.interactions.pair_list import PairLine, PairList

#: The pairs that have a heat map.
_MAPS = 50


@dataclass(frozen=True)
class HeatMap:
    """A class's rate for each two levels of a pair. Levels of too few rows are left out."""

    line: "PairLine"
    label: str
    down: list[str]
    across: list[str]
    rows: Offsets
    #: The rate, and what it would be without an interaction. NaN in a cell of too few rows.
    rates: Floats
    expected: Floats
    #: Which cell is the pair's most telling segment.
    segment: tuple[int, int]

    @classmethod
    def of(cls, line: "PairLine", classes: list[object]) -> "HeatMap":
        """Draw the class of the pair's most telling segment."""
        pair, segment = line.pair, line.pair.segment
        rows = pair.table.sum(axis=2)
        is_shown = rows >= LEAST_ROWS
        is_shown[segment.first_level, segment.second_level] = True  # as the result prints it
        down, across = (np.flatnonzero(is_shown.any(axis=axis)).tolist() for axis in (1, 0))
        kept, sizes = np.ix_(down, across), np.where(is_shown, rows, np.nan)
        return cls(
            line,
            display.printable(classes[segment.label]),
            [_level_name(line.first_levels[i]) for i in down],
            [_level_name(line.second_levels[j]) for j in across],
            rows[kept],
            (pair.table[:, :, segment.label] / sizes)[kept],
            (pair.expected[:, :, segment.label] / sizes)[kept],
            (down.index(segment.first_level), across.index(segment.second_level)),
        )

    def cells(self) -> list[list[Plain | None]]:
        """Return each cell for the template, with its ``shade`` from 0 to 1."""
        shades = self.rates / (np.nanmax(self.rates) or 1)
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


def _level_name(name: str) -> str:
    """Return a pooled level's name without the stray words, perhaps rare, that joined a range."""
    return display.printable(re.sub(r" \(or (?!missing\)$).*\)$", " (or other values)", name))


def write_pairs(path: FilePath, found: "PairList", heading: Heading | None = None) -> None:
    """Write the page of the pairs of columns that interact."""
    heading = heading or Heading()
    sizes = [(found.n_rows, "row"), (len(found.classes), "class"), (found.n_columns, "column")]
    facts = {
        "Counted": ", ".join(display.counted(*size) for size in sizes) + ".",
        "Method": "A pair's score is G² against a model in which each column has its own effect "
        f"and no more. The adjusted p allows for {display.counted(found.n_tests, 'test')}.",
        "Privacy": "This page holds counts and scores, and no row of the data. It withholds levels "
        f"and cells of fewer than {LEAST_ROWS} rows.",
    }
    maps = [HeatMap.of(line, found.classes) for line in found.lines[:_MAPS]]
    columns = {
        name: np.array(
            short(column) if column.dtype.kind in "fiu" else list(map(display.printable, column)),
            object,
        )
        for name, column in found.columns().items()
    }
    public = {str(name) for line in found.lines for name in (line.first, line.second)}
    heading = replace(heading, warnings=[*heading.warnings, *found.notes], public=public)
    data = {"rows": display.records(columns)}
    write_page(
        path, "pairs.html", heading, {"facts": facts, "maps": maps, "least": LEAST_ROWS}, data
    )
