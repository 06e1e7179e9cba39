"""`cover`: classes take turns, and a class's rows that hold its pick then count half as much.

A pick changes every table of its class, yet few can be the next pick. Where a term marks a class,
a measure rises with A and falls with B. So only the *front* is scored: the cells that no other
beats in both. One more table shows that the cells behind each of them cannot tie with the best;
where it does not, as when a measure levels off, they are scored too.
"""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, Offsets, offsets_of, read_only
from chisift.counting.cells import Plane
from chisift.data.classes import EncodedLabels
from chisift.data.matrices import Compressed, native_type, without_bool
from chisift.kernels.runtime.resources import run, shares, steps, thread_count
from chisift.kernels.sparse import transpose_rows
from chisift.kernels.turns import (
    BEHIND,
    NOWHERE,
    add_dense_rows,
    add_rows,
    find_front,
    keep_leaders,
    place_rows,
)
from chisift.stats.crosstab import Crosstab, Formula
from chisift.stats.registry import Counted

# Each class's rows with their weights, which `cover` halves.

#: Values of a dense matrix that are converted at a time.
_BLOCK = 1 << 17
#: Entries of a dense matrix that are added in the time of one of a sparse matrix.
_ABREAST = 8


class ClassRows(ABC):
    """One class's rows. ``inside`` has its cells' document frequencies, their sums, or both."""

    #: The steps that halving is likely to take.
    cost = 0

    def __init__(self, rows: Codes, labels: EncodedLabels, counts: Counted) -> None:
        self._weights = np.ones(len(rows)) if labels.weights is None else labels.weights[rows]
        self._in_tokens = counts is Counted.TOKENS

    def halve(self, cell: int, inside: Floats) -> float:
        """Halve the rows that hold a cell, here and in ``inside``; return the change in size."""
        rows = self._holders(cell)
        self._weights[rows] = halves = self._weights.take(rows) / 2
        tokens = self._add(rows, -halves, inside)
        return tokens if self._in_tokens else -float(halves.sum())

    def count(self, inside: Floats) -> float:
        """Fill ``inside`` afresh; return the class's size."""
        inside[:] = 0.0
        tokens = self._add(np.arange(len(self._weights), dtype=np.uint32), self._weights, inside)
        return tokens if self._in_tokens else float(self._weights.sum())

    @abstractmethod
    def _holders(self, cell: int) -> Codes: ...

    @abstractmethod
    def _add(self, rows: Codes, weights: Floats, inside: Floats) -> float:
        """Add some rows to ``inside``, and return the tokens added."""


def rows_by_class(
    values: Compressed | Array,
    labels: EncodedLabels,
    features: Sequence[Offsets],
    crosstab: Crosstab,
) -> list[ClassRows]:
    """Return the rows of each class, whose cells are those of its ``features``."""
    (starts, members), counts = labels.grouped, crosstab.counts
    rows = np.split(members, starts[1:-1])
    if not isinstance(values, Compressed):
        matrices = [_compact(values, is_sum, crosstab.n_threads) for is_sum in _sums(counts)]
        return [
            _DenseRows(matrices, rows[c], labels, each, counts) for c, each in enumerate(features)
        ]
    matrix = values.as_rows()

    def arrange(classes: slice) -> list[ClassRows]:
        places, found = np.full(matrix.shape[1], NOWHERE, np.uint32), list[ClassRows]()
        for c in range(len(features))[classes]:
            places[features[c]] = np.arange(len(features[c]), dtype=np.uint32)
            found.append(_SparseRows(matrix, rows[c], labels, places, len(features[c]), counts))
            places[features[c]] = NOWHERE
        return found

    threads = thread_count(crosstab.n_threads, len(matrix.indices))
    parts = run(arrange, shares(len(features), 2 * threads), threads)
    return [each for part in parts for each in part]


def _sums(counts: Counted) -> list[bool]:
    """Return, for each row of ``inside``, whether it has sums and not document frequencies."""
    return [plane is Plane.SUMS for plane in (Plane.PRESENCE, Plane.SUMS) if plane in counts.planes]


def _compact(values: Array, is_sum: bool, n_threads: int | None) -> Array:
    """Return the values or their presence in C order, as bytes if they fit: they are read often."""
    compact = np.empty(values.shape, np.uint8)

    def convert(rows: slice) -> bool:
        with np.errstate(invalid="ignore"):
            compact[rows] = values[rows] if is_sum else values[rows] > 0
        return not is_sum or bool((compact[rows] == values[rows]).all())

    first, *rest = steps(len(values), _BLOCK // values.shape[1] + 1)
    if convert(first) and all(run(convert, rest, thread_count(n_threads, values.size))):
        return read_only(compact)
    return read_only(np.require(without_bool(values), native_type(values.dtype), ["C", "A"]))


class _DenseRows(ClassRows):
    """The classes share the whole matrices, whose rows are added by vector instructions."""

    def __init__(
        self,
        matrices: list[Array],
        rows: Codes,
        labels: EncodedLabels,
        features: Offsets,
        counts: Counted,
    ) -> None:
        super().__init__(rows, labels, counts)
        self._matrices, self._rows, self._features = matrices, rows, features
        self.cost = len(rows) * matrices[0].shape[1] // _ABREAST

    def _holders(self, cell: int) -> Codes:
        column = self._matrices[0][:, self._features[cell]]
        return np.flatnonzero(column[self._rows]).astype(np.uint32)

    def _add(self, rows: Codes, weights: Floats, inside: Floats) -> float:
        for cells, matrix in zip(inside, self._matrices, strict=True):
            sums = np.zeros(matrix.shape[1])
            sums[self._features] = before = cells.copy()
            add_dense_rows(matrix, self._rows.take(rows), weights, sums)
            cells[:] = sums[self._features]
        return float((cells - before).sum())


class _SparseRows(ClassRows):
    """A copy of the class's entries, with their places among its cells."""

    def __init__(
        self,
        matrix: Compressed,
        rows: Codes,
        labels: EncodedLabels,
        places: Codes,
        n_cells: int,
        counts: Counted,
    ) -> None:
        super().__init__(rows, labels, counts)
        room = int((matrix.indptr[1:].take(rows) - matrix.indptr.take(rows)).sum()) + 1
        #: A CSR matrix for each row of ``inside``.
        self._matrices = list[tuple[Offsets, Codes, Floats | None]]()
        for is_sum in _sums(counts):
            indptr, cells = np.zeros(len(rows) + 1, np.int64), np.empty(room, np.uint32)
            data, seen = np.empty(room) if is_sum else None, np.zeros((n_cells, 2), np.uint32)
            source = (matrix.indptr, matrix.indices, matrix.data)
            place_rows(*source, rows, places, seen, indptr, cells, data)
            self._matrices.append((indptr, cells, data))
        #: Cell j is in the rows ``_rows[_starts[j] : _starts[j + 1]]``, in order, perhaps twice.
        self._starts, self._rows = offsets_of(seen[:, 1]), np.empty(indptr[-1], np.uint32)
        transpose_rows(
            indptr, cells[: indptr[-1]], None, 0, self._starts[:-1].copy(), self._rows, None
        )

    def _holders(self, cell: int) -> Codes:
        rows = self._rows[self._starts[cell] : self._starts[cell + 1]]
        if self._matrices[-1][2] is None or not len(rows):
            return rows
        return np.append(rows[:1], rows[1:][rows[1:] != rows[:-1]])

    def _add(self, rows: Codes, weights: Floats, inside: Floats) -> float:
        for i, (indptr, cells, data) in enumerate(self._matrices):
            tokens = add_rows(indptr, cells, data, rows, weights, inside[i])
        return tokens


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

    def _marking(self, inside: Floats, outside: Floats, classes: Offsets) -> Floats:
        values, sizes = inside[0], self._sizes.take(classes)
        n = sizes + self._rests.take(classes)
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
