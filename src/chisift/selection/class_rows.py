"""Each class's rows with their weights, which `cover` halves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets, offsets_of, read_only
from chisift.counting.cells import Plane
from chisift.inputs.classes import EncodedLabels
from chisift.inputs.matrices import Compressed, native_type, without_bool
from chisift.kernels.turns import NOWHERE, add_dense_rows, add_rows, list_holders, place_rows
from chisift.runtime.resources import run, shares, steps, thread_count
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.registry import Counted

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
    matrix = values if values.by_row else Compressed.of(values.to_scipy().tocsr())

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
        list_holders(indptr, cells, self._starts[:-1].copy(), self._rows)

    def _holders(self, cell: int) -> Codes:
        rows = self._rows[self._starts[cell] : self._starts[cell + 1]]
        if self._matrices[-1][2] is None or not len(rows):
            return rows
        return np.append(rows[:1], rows[1:][rows[1:] != rows[:-1]])

    def _add(self, rows: Codes, weights: Floats, inside: Floats) -> float:
        for i, (indptr, cells, data) in enumerate(self._matrices):
            tokens = add_rows(indptr, cells, data, rows, weights, inside[i])
        return tokens
