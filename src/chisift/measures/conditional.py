"""Each feature against each class, given the user's covariates; and the test for a trend."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Floats, Offsets
from chisift.errors import DataError, Message, UsageError, warn
from chisift.inputs.covariates import design
from chisift.inputs.matrices import Compressed, native_type, without_bool
from chisift.kernels.conditional import CLOSE_ENOUGH, level_sums, saddlepoint_tails
from chisift.measures.logistic import Model, Sums, in_lanes, products
from chisift.runtime.resources import budget, run, shares, steps, thread_count
from chisift.scoring.registry import Counted
from chisift.scoring.task import Task
from chisift.significance.chi_squared import log10_pvalues

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

#: Below this statistic p is over 0.05, and the chi-squared tail is left as it is.
_NOTABLE = 3.84
#: The most that a fit may leave for its own terms to explain, for rows of weight 1.
_FINISHED = 1e-6
#: The least V at which a level is tested together with the others of its column.
_COMMON = 10
#: Values handed to the saddlepoint's loop at a time.
_BLOCK = 1 << 17


def class_tests(
    task: Task, classes: Sequence[int], against: int | None = None
) -> Iterator["ClassTest"]:
    """Test the table's columns for each of some classes, against the rest or one other class."""
    columns = Columns(task)
    return (ClassTest(columns, model) for model in Labels(task).models(classes, against))


class Labels:
    """The classes, each as a column of 0 and 1, and the covariates that may explain them."""

    def __init__(self, task: Task) -> None:
        self._labelling = labelling = task.data.labels
        n_rows, sizes = labelling.n_rows, task.table.class_sizes
        self.weights = np.ones(n_rows) if labelling.weights is None else labelling.weights
        columns = max(n_rows, task.table.n_columns)
        most_terms = budget(task.memory_limit) // (8 * (6 * n_rows + 2 * columns))
        self.terms = design(task.data.given, n_rows, most_terms)
        classes = np.flatnonzero((sizes > 0) & (sizes < task.table.weight * (1 - 1e-14)))
        #: The classes that need a model: of two, one stands for both.
        self.modelled: list[int] = classes.tolist()
        if len(classes) == 2 and not labelling.multilabel:
            del self.modelled[0]

    def of(self, c: int) -> Floats:
        """Return 1 for each row of a class, and 0 for the others."""
        (starts, rows), y = self._labelling.grouped, np.zeros(len(self.weights))
        y[rows[starts[c] : starts[c + 1]]] = 1
        return y

    def models(self, classes: Sequence[int], against: int | None = None) -> Iterator[Model]:
        """Fit each class to the covariates, and object if they leave nothing to explain."""
        separated = []
        for c in classes:
            y = self.of(c)
            weights = self.weights if against is None else self.weights * (y + self.of(against))
            model = Model.fit(self.terms, y, weights)
            if not model.shortfall <= _FINISHED * weights.max():
                raise UsageError(
                    "{given} cannot be allowed for, as some of its values lie too far from the "
                    "rest. Replace any placeholder, such as 999999999, or give logarithms or ranks."
                )
            if not model.variances.any() and (weights * y).any() and (weights * (1 - y)).any():
                separated.append(self._labelling.classes.tolist()[c])
            yield model
        if separated and len(separated) == len(classes):
            raise UsageError(
                "{given} alone tells the classes apart, so no feature can add to it. Leave out "
                "the covariate that does so."
            )
        if separated:
            warn(
                "{given} alone tells {names!r:.200} from the other classes, so no feature is "
                "tested there.",
                names=separated,
            )


class Columns:
    """The x of the test for each column of the table: a presence, a level or a value."""

    def __init__(self, task: Task) -> None:
        self.task, values = task, task.data.values
        self.levels = task.table.levels
        self.are_flags = task.measure.counts in (Counted.DOC_FREQ, Counted.LEVELS)
        self._dense = None if isinstance(values, Compressed) else _native(values)
        self._origins: Floats | None = None
        if self._dense is not None and not self.are_flags:
            # Sums about a typical value keep the digits of values such as timestamps.
            some = np.sort(self._dense[:: -(-len(self._dense) // 15)], axis=0)
            self._origins = some[len(some) // 2].astype(np.float64)
        if self.levels and task.missing != "level" and self.levels.is_missing.any():
            raise UsageError(
                "With {given} or {combine:forward}, a missing value can only be a level of its "
                "own. Use {missing:level}, or drop those rows."
            )

    @cached_property
    def by_row(self) -> "csr_array[np.float64]":
        """Every x, with no zero or repeated entry."""
        from scipy import sparse

        values = self.task.data.values
        if isinstance(values, Compressed):
            matrix = sparse.csr_array(values.checked().to_scipy(), dtype=np.float64, copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        elif self.levels:
            matrix = self._one_hot(values)
        else:
            matrix = sparse.csr_array(_native(values), dtype=np.float64)
        if self.are_flags:
            matrix.data[:] = 1
        elif not np.abs(matrix.data).max(initial=0) < 1e140:
            entry = int(np.argmin(np.abs(matrix.data) < 1e140))
            raise self._unusable(matrix.data[entry], *Compressed.of(matrix).place(entry))
        return matrix

    def _one_hot(self, codes: Array) -> "csr_array[np.float64]":
        from scipy import sparse

        starts = np.arange(len(codes) + 1) * codes.shape[1]
        entries = np.ones(codes.size), codes.ravel().astype(np.int64), starts
        return sparse.csr_array(entries, (len(codes), self.task.table.n_columns))

    @cached_property
    def fill(self) -> Floats:
        """The share of the rows in which each value is not 0, from a sample if they are dense."""
        if self._dense is not None:
            shares: Floats = (self._dense[:: -(-len(self._dense) // 2000)] != 0).mean(axis=0)
            return shares
        n_rows, n_columns = self.by_row.shape
        return np.bincount(self.by_row.indices, minlength=n_columns) / n_rows

    @cached_property
    def _squares(self) -> "csr_array[np.float64]":
        return self.by_row.power(2)

    @cached_property
    def _by_column(self) -> "csc_array[np.float64]":
        return self.by_row.tocsc()

    def sums(self, model: Model) -> Sums:
        """Return what the test needs of every column."""
        vectors, n_threads = model.vectors, self.task.method.n_threads
        if self._dense is None:
            squares = None if self.are_flags else np.asarray(self._squares.T @ model.variances)
            return Sums.of(model, np.asarray(self.by_row.T @ vectors.T).T, squares)
        if self.levels:
            return Sums.of(model, self._level_sums(self._dense, vectors), None)
        if self._origins is None:
            return Sums.of(model, products(vectors, self._dense, None, n_threads), None)
        vectors = np.concatenate([vectors, model.variances[None]])
        sums = products(vectors, self._dense, self._origins, n_threads)
        if not (sums[-1] < 1e290).all():
            column = int(np.argmin(sums[-1] < 1e290))
            row = int(np.argmax(np.abs(self._dense[:, column])))
            raise self._unusable(self._dense[row, column], row, column)
        return Sums.of(model, sums[:-1], sums[-1])

    def _level_sums(self, codes: Array, vectors: Floats) -> Floats:
        by_row = in_lanes(len(codes), len(vectors))
        by_row[:, : len(vectors)] = vectors.T
        sums = in_lanes(self.task.table.n_columns, len(vectors))
        threads = thread_count(self.task.method.n_threads, codes.size)
        parts = [codes[:, part] for part in shares(codes.shape[1], threads)]
        run(lambda part: level_sums(part, by_row, sums), parts, threads)
        return sums.T[: len(vectors)]

    def entries(self, columns: Array) -> tuple[Offsets, Array, Floats]:
        """Return some columns in CSC form, as `sums` takes them."""
        if self._dense is None:
            return _arrays(self._by_column[:, columns])
        if self.levels:
            codes = self._dense[:, np.unique(self.levels.feature_indices[columns])]
            return _arrays(self._one_hot(codes)[:, columns].tocsc())
        n_rows, block = len(self._dense), self._dense.T[columns]
        block = block > 0 if self._origins is None else block - self._origins[columns, None]
        rows = np.tile(np.arange(n_rows, dtype=np.uint32), len(columns))
        return np.arange(len(columns) + 1) * n_rows, rows, block.astype(np.float64, "C").ravel()

    def blocks(self, columns: Array) -> list[slice]:
        """Cut a list of columns into runs whose entries take little memory."""
        height = 16 if self._dense is None else len(self._dense)
        width = max(_BLOCK // height, 1)
        if not self.levels:
            return steps(len(columns), width)
        # All of a feature's levels together have one entry in each row.
        firsts = np.flatnonzero(
            np.diff(self.levels.feature_indices[columns].astype(np.int64), prepend=-1)
        )
        bounds = itertools.pairwise([*firsts[::width].tolist(), len(columns)])
        return list(itertools.starmap(slice, bounds))

    def _unusable(self, value: float, row: int, column: int) -> DataError:
        problem, remedy = "X has a value too large to square", "Scale that column down."
        if np.isinf(value):
            problem, remedy = "X has infinity", "Replace it with a finite number, or drop the row."
        elif np.isnan(value):
            problem = "X has a missing value (NaN)"
            remedy = Message("Fill it in, drop the row, or use {method:chi2_categorical}.")
        names = self.task.table.names
        name = column if names is None else names.to_list(np.array([column]))[0]
        return DataError(problem, remedy, row, name)


def _arrays(matrix: "csc_array[np.float64]") -> tuple[Offsets, Array, Floats]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data


def _native(values: Array) -> Array:
    return np.asarray(without_bool(values), native_type(without_bool(values).dtype))


@dataclass(frozen=True)
class ClassTest:
    """Every column of the table against one class."""

    columns: Columns
    model: Model

    @cached_property
    def sums(self) -> Sums:
        return self.columns.sums(self.model)

    @property
    def excess(self) -> Floats:
        """O - E, which is positive where a column marks the class."""
        return self.sums.excess

    @cached_property
    def statistic(self) -> Floats:
        return self.sums.statistic()

    @cached_property
    def of_features(self) -> tuple[Floats, Array]:
        """Each feature's statistic and degrees of freedom; a table's has all its levels."""
        if self.columns.levels is None:
            return self.statistic, (self.sums.variance > 0).astype(np.int64)
        return self._together(self.sums.variance > 0)

    def _together(self, used: Array) -> tuple[Floats, Array]:
        assert self.columns.levels is not None
        n_features = self.columns.task.table.n_features
        return self.sums.together(self.columns.levels.feature_indices, n_features, used)

    def log10_p(self, columns: Array) -> Floats:
        """Return log₁₀ of p-values that hold for rare columns too, by a saddlepoint."""
        sums, model = self.sums, self.model
        statistic = self.statistic[columns]
        logs, in_doubt = log10_pvalues(statistic, 1), statistic > _NOTABLE
        if self.columns.are_flags:  # a bound on what the kernel would find
            in_doubt &= (
                statistic**3 / 72 + statistic**2 / 24 > CLOSE_ENOUGH * sums.variance[columns]
            )
        places = np.flatnonzero(in_doubt)
        notable, corrected = columns[places], logs[places] * math.log(10)

        def correct(block: slice) -> None:
            some = notable[block]
            indptr, rows, x = self.columns.entries(some)
            gaps = np.ones(len(some))
            if not self.columns.are_flags:
                gaps = np.minimum.reduceat(np.where(x == 0, np.inf, np.abs(x)), indptr[:-1])
            tested = sums.projections.T[some].copy(), sums.excess[some], sums.variance[some], gaps
            known = model.basis, model.mean, np.array(model.weights), np.empty((3, len(model.y)))
            saddlepoint_tails(indptr, rows, x, *tested, *known, corrected[block])

        blocks = self.columns.blocks(notable)
        run(
            correct,
            blocks,
            thread_count(self.columns.task.method.n_threads, _BLOCK * len(blocks)),
        )
        logs[places] = corrected / math.log(10)
        return logs

    def lower(self, least: Floats) -> None:
        """Lower each feature's ``least`` log₁₀ p to that of this class.

        A table's common levels are tested together and its rare ones singly, each way with half
        the chance of error.
        """
        levels, varies = self.columns.levels, self.sums.variance > 0
        if levels is None:
            hopeful = np.flatnonzero(log10_pvalues(self.statistic, 1) < least)
            least[hopeful] = np.minimum(least[hopeful], self.log10_p(hopeful))
            return
        is_pair = self.of_features[1] == 1  # whose levels all make the same test
        singly = varies & ((self.sums.variance < _COMMON) | is_pair[levels.feature_indices])
        statistic, df = self._together(varies & ~singly) if singly.any() else self.of_features
        rare, feature_indices = np.zeros(len(least)), levels.feature_indices[singly]
        np.minimum.at(rare, feature_indices, self.log10_p(np.flatnonzero(singly)))
        n_rare = np.bincount(feature_indices, minlength=len(least))
        rare += np.log10(np.where(is_pair, 1, np.maximum(n_rare, 1)))
        both = math.log10(2) * ((df > 0) & (n_rare > 0))
        np.minimum(least, np.minimum(log10_pvalues(statistic, df), rare) + both, out=least)
