"""The measures of levels, less what so many levels earn by chance.

Each correction takes the measure's formula, the tables and their margins. It gives the corrected
value that is shown, and the value that orders the columns.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from chisift.arrays import Array, Floats
from chisift.measures.contingency import Contingency, ratio
from chisift.significance import bias

Formula: TypeAlias = Callable[[Contingency], Floats]


class Margins(NamedTuple):
    """Each level's weight and feature, each class's weight, and the rows in a unit of weight."""

    totals: Floats
    features: Array
    sizes: Floats
    scale: float

    @property
    def in_rows(self) -> tuple[Floats, Array, Floats]:
        return self.totals * self.scale, self.features, self.sizes * self.scale


def bergsma(table: Contingency, margins: Margins) -> Floats:
    """Return Bergsma's (2013) bias-corrected V."""
    pearson, n = table.pearson * margins.scale, table.n * margins.scale
    return bias.corrected_cramers_v(pearson, n, table.n_levels, table.n_classes)


def cramers_v(_: Formula, table: Contingency, margins: Margins) -> tuple[Floats, Floats]:
    """Order by Bergsma's V, but put last the columns whose χ² or G² is no more than chance gives.

    V removes only the mean of chance, so with many rare levels it would still put noise first.
    """
    corrected, bits = bergsma(table, margins), ratio(table.g2, 2 * np.log(2) * table.n)
    is_chance = table.pearson * margins.scale <= bias.chance_pearson(*margins.in_rows).limit
    is_chance |= bits <= bias.chance_information(*margins.in_rows).limit
    return corrected, corrected - is_chance


def information(formula: Formula, table: Contingency, margins: Margins) -> tuple[Floats, Floats]:
    """Take from the information gain what chance would give."""
    allowance = bias.chance_information(*margins.in_rows).allowance
    corrected = formula(replace(table, g2=table.g2 - 2 * np.log(2) * table.n * allowance))
    return np.maximum(corrected, 0), corrected


def information_value(
    formula: Formula, table: Contingency, margins: Margins
) -> tuple[Floats, Floats]:
    """Take from the information value what chance would give."""
    totals, features, sizes = margins.in_rows
    chance = bias.chance_information_value(totals, features, sizes[0] / sizes.sum())
    corrected = formula(table) - chance.allowance
    return np.maximum(corrected, 0), corrected
