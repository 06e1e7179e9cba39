"""`cover`: classes take turns, and a class's rows that hold its pick then count half as much.

A pick changes every table of its class, yet few can be the next pick. Where a term marks a class,
a measure rises with A and falls with B. So only the *front* is scored: the cells that no other
beats in both. One more table shows that the cells behind each of them cannot tie with the best;
where it does not, as when a measure levels off, they are scored too.
"""

from collections import deque

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets, offsets_of
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed
from chisift.kernels.turns import (
    BEHIND,
    NOWHERE,
    add_rows,
    find_front,
    keep_leaders,
    list_holders,
    place_rows,
)
from chisift.runtime.resources import run, shares, thread_count
from chisift.scoring.crosstab import Crosstab, Formula
from chisift.scoring.registry import Counted

#: The share by which a bound is widened, so that it holds in spite of rounding.
_SLACK = 1e-11
#: Below this A, a formula's products may underflow, and no bound holds.
_TINY = 1e-60


def cover(
    crosstab: Crosstab,
    formula: Formula,
    closed: Flags,
    rows: Compressed,
    labelling: EncodedLabels,
    k: int,
) -> tuple[Array, Floats]:
    """Return up to ``k`` features that are not ``closed``, in the order taken, and their scores."""
    picks, scores = list[int](), list[float]()
    waiting = deque(
        c for c in crosstab.classes.tolist() if crosstab.starts[c] < crosstab.starts[c + 1]
    )
    if waiting and k:
        board = _Board(crosstab, formula, closed.copy(), rows, labelling)
    while waiting and len(picks) < k:
        turns = [waiting.popleft() for _ in range(min(len(waiting), k - len(picks)))]
        for c, (cell, score) in zip(turns, board.best(turns), strict=True):
            if score > -np.inf and board.closed[board.features[cell]]:  # taken since
                ((cell, score),) = board.best([c])
            if score > -np.inf:
                picks.append(board.take(c, cell))
                scores.append(score)
                waiting.append(c)
    return np.array(picks, np.int64), np.array(scores, np.float64)


class _Board:
    """Every class's cells in order of B, which stays: only the class's own rows lose weight."""

    def __init__(
        self,
        crosstab: Crosstab,
        formula: Formula,
        closed: Flags,
        rows: Compressed,
        labelling: EncodedLabels,
    ) -> None:
        self._crosstab, self._formula, self.closed = crosstab, formula, closed
        self._sizes, self._rests = crosstab.sizes.copy(), crosstab.n - crosstab.sizes
        self._sizes_when_counted = crosstab.sizes.copy()
        n_cells, n_classes = len(crosstab.features), len(crosstab.sizes)
        self.features, self._outside = np.empty(n_cells, np.uint32), np.empty(n_cells)
        #: A, and below it the occurrences if the measure reads both.
        self._inside = np.empty((1 + (crosstab.counts is Counted.DOC_AND_TERM_FREQ), n_cells))
        self._front = np.empty((n_cells, 5), np.int64)
        self._rows = dict[int, _Rows]()
        starts, members = labelling.grouped

        def arrange(classes: slice) -> None:
            places = np.full(len(closed), NOWHERE, np.uint32)
            for c in range(n_classes)[classes]:
                features, mine = self._arrange(c), members[starts[c] : starts[c + 1]]
                places[features] = np.arange(len(features), dtype=np.uint32)
                self._rows[c] = _Rows(rows, mine, labelling, places, len(features), crosstab.counts)
                places[features] = NOWHERE

        threads = thread_count(crosstab.n_threads, len(rows.indices))
        run(arrange, shares(n_classes, 2 * threads), threads)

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
        """Close a cell's feature and return it; halve the weight of the class's rows with it."""
        cells, rows, feature = self._crosstab.cells_of(c), self._rows[c], int(self.features[cell])
        self.closed[feature] = True
        inside = self._inside[:, cells]
        self._sizes[c] += rows.halve(cell - cells.start, inside)
        if self._sizes[c] < self._sizes_when_counted[c] / 1024:  # the rounding would show
            self._sizes[c] = self._sizes_when_counted[c] = rows.count(inside)
        return feature


class _Rows:
    """One class's rows, with their weights and the places of their entries among its cells."""

    def __init__(
        self,
        matrix: Compressed,
        rows: Codes,
        labelling: EncodedLabels,
        places: Codes,
        n_cells: int,
        counts: Counted,
    ) -> None:
        whole, self._in_tokens = labelling.weights, counts is Counted.TOKENS
        self._weights = np.ones(len(rows)) if whole is None else whole[rows]
        room = int((matrix.indptr[1:].take(rows) - matrix.indptr.take(rows)).sum()) + 1
        #: A CSR matrix for each row of `_Board._inside`.
        self._matrices = list[tuple[Offsets, Codes, Floats | None]]()
        for is_sum in [False] * counts.needs.doc_freq + [True] * counts.needs.sums:
            indptr, cells = np.zeros(len(rows) + 1, np.int64), np.empty(room, np.uint32)
            data, seen = np.empty(room) if is_sum else None, np.zeros((n_cells, 2), np.uint32)
            source = (matrix.indptr, matrix.indices, matrix.data)
            place_rows(*source, rows, places, seen, indptr, cells, data)
            self._matrices.append((indptr, cells, data))
        #: Cell j is in the rows ``_holders[_starts[j] : _starts[j + 1]]``, perhaps repeatedly.
        self._starts, self._holders = offsets_of(seen[:, 1]), np.empty(indptr[-1], np.uint32)
        list_holders(indptr, cells, self._starts[:-1].copy(), self._holders)

    def halve(self, cell: int, inside: Floats) -> float:
        """Halve the rows that hold a cell, here and in ``inside``; return the change in size."""
        rows = self._holders[self._starts[cell] : self._starts[cell + 1]]
        rows = rows if self._matrices[-1][2] is None else np.unique(rows)
        self._weights[rows] = halves = self._weights.take(rows) / 2
        return self._add(rows, -halves, inside)

    def count(self, inside: Floats) -> float:
        """Fill ``inside`` afresh; return the class's size."""
        inside[:] = 0.0
        return self._add(np.arange(len(self._weights), dtype=np.uint32), self._weights, inside)

    def _add(self, rows: Codes, weights: Floats, inside: Floats) -> float:
        for i, (indptr, cells, data) in enumerate(self._matrices):
            tokens = add_rows(indptr, cells, data, rows, weights, inside[i])
        return tokens if self._in_tokens else float(weights.sum())
