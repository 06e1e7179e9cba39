"""The terms of a table's free text as further columns, each with two levels: absent and present."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chisift.arrays import Plain
from chisift.columns.cells import Kind
from chisift.columns.values import Values
from chisift.counting.cells import Cells
from chisift.counting.levels import Levels
from chisift.counting.table import CountTable, names_at, shown_names
from chisift.strings import Strings


def term_names(table: CountTable) -> list[str]:
    """Return the names of a text column's terms among a table's features: ``body: refund``."""
    terms = shown_names(table, np.arange(table.n_features)).tolist()
    return [f"{table.settings['column']}: {term}" for term in terms]


def with_terms(table: CountTable, texts: Sequence[CountTable]) -> CountTable:
    """Return a table of levels, followed by the terms of the same rows' columns of text."""
    assert table.levels is not None
    own = names_at(table.names, np.arange(table.n_features)).tolist()
    names = Strings.of([*map(str, own), *(name for text in texts for name in term_names(text))])
    levels = _extended(table.levels, len(names) - table.n_features)
    firsts = table.n_columns + 2 * np.cumsum([0, *(text.n_features for text in texts)])

    parts = [table.cells]
    for text, first in zip(texts, firsts, strict=False):
        parts.append(
            replace(text.cells, columns=(first + 2 * text.cells.columns + 1).astype(np.uint32))
        )
    cells = Cells.overlaid(parts, firsts[-1])
    return replace(table, cells=cells, n_features=len(names), names=names, levels=levels)


def _extended(levels: Levels, n_terms: int) -> Levels:
    n_features, types = len(levels.is_binned), levels.types
    is_present = np.tile([0.0, 1.0], n_terms)
    more = Values.of_numbers(n_features + np.arange(2 * n_terms) // 2, Kind.BOOLEAN, is_present)
    implied = np.zeros(len(levels.keys), np.bool_) if levels.implied is None else levels.implied
    arrays: Plain = {name: np.pad(getattr(types, name), (0, n_terms)) for name in types.ARRAYS}
    arrays["quantities"][n_features:] = Kind.TEXT
    return Levels(
        Values.stack([levels.keys, more]),
        Values.stack([levels.spellings, more]),
        replace(types, **arrays),
        dropped_bits=np.pad(levels.dropped_bits, (0, n_terms)),
        is_binned=np.pad(levels.is_binned, (0, n_terms)),
        is_ordered=np.pad(levels.is_ordered, (0, n_terms)),
        was_tried_twice=np.pad(levels.was_tried_twice, (0, n_terms)),
        is_single=np.pad(levels.is_single, (0, 2 * n_terms)),
        implied=np.append(implied, is_present == 0),
        notes=levels.notes,
        n_terms=n_terms,
    )
