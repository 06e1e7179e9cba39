"""`cover`: classes take turns, and a class's rows that hold its pick then count half as much.

A pick changes every table of its class, yet few can be the next pick. Where a term marks a class,
a measure rises with A and falls with B. So only the *front* is scored: the cells that no other
beats in both. One more table shows that the cells behind each of them cannot tie with the best;
where it does not, as when a measure levels off, they are scored too.
"""

from collections import deque

import numpy as np

from chisift.arrays import Array, Flags, Floats, Offsets
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed
from chisift.kernels.turns import (
    BEHIND,
    find_front,
    keep_leaders,
)
from chisift.runtime.resources import run, thread_count
from chisift.scoring.crosstab import Crosstab, Formula
from chisift.scoring.registry import Counted
from chisift.selection.class_rows import rows_by_class

#: The share by which a bound is widened, so that it holds in spite of rounding.
_SLACK = 1e-11
#: Below this A, a formula's products may underflow, and no bound holds.
_TINY = 1e-60


def cover(
    crosstab: Crosstab,
    formula: Formula,
    closed: Flags,
    rows: Compressed | Array,
    labels: EncodedLabels,
    k: int,
) -> tuple[Array, Floats]:
    """Return up to ``k`` features that are not ``closed``, in the order taken, and their scores.

    ``rows`` is a CSR or CSC matrix, or a dense one, which is best left dense.
    """
    picks, scores = list[int](), list[float]()
    waiting = deque(
        c for c in crosstab.classes.tolist() if crosstab.starts[c] < crosstab.starts[c + 1]
    )
    if waiting and k:
        board = _Board(crosstab, formula, closed.copy(), rows, labels)
    while waiting and len(picks) < k:
        turns = [waiting.popleft() for _ in range(min(len(waiting), k - len(picks)))]
        for c, (cell, score) in zip(turns, board.best(turns), strict=True):
            if score > -np.inf and board.closed[board.features[cell]]:  # taken since
                ((cell, score),) = board.best([c])
            if score > -np.inf:
                picks.append(board.take(c, cell))
                scores.append(score)
                waiting.append(c)
        board.end_round()
    return np.array(picks, np.int64), np.array(scores, np.float64)


class _Board:
    """Every class's cells in order of B, which stays: only the class's own rows lose weight."""

    def __init__(
        self,
        crosstab: Crosstab,
        formula: Formula,
        closed: Flags,
        rows: Compressed | Array,
        labels: EncodedLabels,
    ) -> None:
        self._crosstab, self._formula, self.closed = crosstab, formula, closed
        self._sizes, self._rests = crosstab.sizes.copy(), crosstab.n - crosstab.sizes
        self._sizes_when_counted = crosstab.sizes.copy()
        n_cells, n_classes = len(crosstab.features), len(crosstab.sizes)
        self.features, self._outside = np.empty(n_cells, np.uint32), np.empty(n_cells)
        #: A, and below it the occurrences if the measure reads both.
        self._inside = np.empty((1 + (crosstab.counts is Counted.DOC_AND_TERM_FREQ), n_cells))
        self._front = np.empty((n_cells, 5), np.int64)
        #: The classes whose rows are still to be halved, each with the cell that it took.
        self._owed = list[tuple[int, int]]()
        threads = thread_count(crosstab.n_threads, 20 * n_cells)
        features = run(self._arrange, range(n_classes), threads)
        self._rows = rows_by_class(rows, labels, features, crosstab)

    def _arrange(self, c: int) -> Offsets:
        """Put a class's cells in order; return their features."""
        crosstab, cells = self._crosstab, self._crosstab.cells_of(c)
        features = crosstab.features[cells].astype(np.int64)
        outside = crosstab.totals.take(features) - crosstab.values[cells]
        order = np.argsort(outside)
        self.features[cells] = features = features.take(order)
        self._outside[cells] = outside.take(order)
        for row, counted in zip(
            self._inside, (crosstab.values, crosstab.occurrences), strict=False
        ):
            row[cells] = counted[cells].take(order)
        return features

    def best(self, turns: list[int]) -> list[tuple[int, float]]:
        """Return each class's best open cell that marks it and its score, or else -∞."""
        classes, inside = np.array(turns), self._inside
        known = (inside[0], inside[1] if len(inside) > 1 else None, self._outside, self.features)
        n = find_front(self._crosstab.starts, classes, *known, self.closed, self._front)
        turn, cells, records, firsts, ends = self._front[:n].T.copy()

        tops, least = inside.take(records, axis=1), self._outside.take(cells)
        tops[0] *= (1 + BEHIND) / 2
        scores, bounds = self._marking(
            np.concatenate([inside.take(cells, axis=1), tops], axis=1),
            np.concatenate([least, least - _SLACK * (least + tops[0])]),
            classes.take(np.concatenate([turn, turn])),
        ).reshape(2, n)
        leaders, best = np.zeros(len(turns), np.int64), np.full(len(turns), -np.inf)
        keep_leaders(cells, turn, scores, self.features, leaders, best)

        may_tie = bounds * (1 + np.copysign(_SLACK, bounds)) >= best.take(turn)
        unsure = np.flatnonzero(may_tie & (bounds > -np.inf) | (tops[0] < _TINY))
        if len(unsure):
            lengths = ends[unsure] - firsts[unsure]
            cells = np.arange(lengths.sum()) + (ends[unsure] - lengths.cumsum()).repeat(lengths)
            turn = turn[unsure].repeat(lengths)
            scores = self._marking(
                inside.take(cells, axis=1), self._outside.take(cells), classes.take(turn)
            )
            scores[self.closed.take(self.features.take(cells))] = -np.inf
            keep_leaders(cells, turn, scores, self.features, leaders, best)
        return list(zip(leaders.tolist(), best.tolist(), strict=True))

    def _marking(self, inside: Floats, outside: Floats, feature_indices: Offsets) -> Floats:
        values, sizes = inside[0], self._sizes.take(feature_indices)
        n = sizes + self._rests.take(feature_indices)
        tables = self._crosstab.tables(values, values + outside, sizes, inside[-1], n)
        return tables.marking(self._formula)

    def take(self, c: int, cell: int) -> int:
        """Close a cell's feature and return it."""
        feature = int(self.features[cell])
        self.closed[feature] = True
        self._owed.append((c, cell))
        return feature

    def end_round(self) -> None:
        """Halve the weight of the rows that hold their class's pick. No class reads another's."""
        owed, self._owed = self._owed, []
        work = sum(self._rows[c].cost for c, _ in owed)
        run(self._halve, owed, thread_count(self._crosstab.n_threads, work))

    def _halve(self, pick: tuple[int, int]) -> None:
        c, cell = pick
        cells, rows = self._crosstab.cells_of(c), self._rows[c]
        inside = self._inside[:, cells]
        self._sizes[c] += rows.halve(cell - cells.start, inside)
        if self._sizes[c] < self._sizes_when_counted[c] / 1024:  # the rounding would show
            self._sizes[c] = self._sizes_when_counted[c] = rows.count(inside)
