"""The data of a comparison, and each fold's features as a classifier takes them.

Only which columns are identifiers or free text is settled beforehand, and without the labels.
Terms, families, column types, bins and indicators all come from a fold's training rows.
"""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from chisift import pipeline
from chisift.arrays import Array, offsets_of
from chisift.counting.column_types import column_types
from chisift.counting.counts import ClassCounts
from chisift.counting.families import FamilyTable, with_families
from chisift.counting.value_table import ValueTable
from chisift.data.columns.cells import Kind
from chisift.data.columns.covariates import named_columns, read_covariates, read_groups
from chisift.data.columns.encoding import as_arrow
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import Column, EncodedTable
from chisift.data.frames import feature_names, is_frame, is_sparse
from chisift.data.labels import encode_labels
from chisift.data.matrices import (
    Compressed,
    as_container,
    as_matrix,
    native_type,
    take_columns,
    take_rows,
)
from chisift.data.rows import Rows
from chisift.data.strings import Strings
from chisift.errors import Message, Option, UsageError
from chisift.learn.compare.trials import Fold
from chisift.pipeline.covariates import arrange
from chisift.pipeline.sources import text_columns
from chisift.plan import Plan, Purpose
from chisift.selection.candidates import candidates
from chisift.stats.method import Method

# A table's columns as a classifier takes them, read by the types of the training rows.

#: Beside levels, whole numbers with more values than this reach the classifier as a measurement.
_MOST_CODES = 10


def plain_numbers(X: object) -> Any:
    """Return a sparse matrix, or an array of numbers without gaps; ``None`` if ``X`` is neither."""
    try:
        values = as_matrix(X).values
    except ValueError:
        if is_sparse(X):
            raise
        return None
    if isinstance(values, Compressed):
        return canonical_csr(values.checked().to_scipy())
    numbers = np.asarray(values[:, :], native_type(values.dtype))
    return numbers if np.isfinite(numbers).all() else None


def canonical_csr(matrix: Any) -> sparse.csr_array:
    """Return a canonical CSR matrix that scikit-learn's linear models take: with narrow indices."""
    X: sparse.csr_array = sparse.csr_array(matrix, copy=True)
    X.sum_duplicates()
    if max(X.nnz, *X.shape) < 2**31:
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def typed_arrays(train: Any, test: Any, options: ColumnOptions) -> tuple[Array, Array]:
    """Return floats if every cell is a number, and else objects.

    Among objects, a measurement is floats and NaN, and any other column is strings and ``None``.
    Infinity, which no classifier takes, counts as missing.
    """
    ours, theirs = (EncodedTable.of(X, None, options) for X in (train, test))
    types = ours.types()
    sides = ours.columns(types), theirs.columns(types)
    is_number = [column.quantity != Kind.TEXT or _is_boolean(column) for column in sides[0]]
    if all(is_number):
        first, second = (np.column_stack(list(map(_numbers, side))) for side in sides)
        if not (np.isnan(first).any() or np.isnan(second).any()):
            return first, second
    is_measured = [
        column.quantity != Kind.TEXT and not (may_be_codes and len(column.values) <= _MOST_CODES)
        for column, may_be_codes in zip(sides[0], types.may_be_codes, strict=True)
    ]
    first, second = (np.column_stack(list(map(_objects, side, is_measured))) for side in sides)
    return first, second


def _spelt(column: Column) -> list[str | None]:
    return list(column.values.spelt().to_pylist())


def _is_boolean(column: Column) -> bool:
    return set(_spelt(column)) <= {"false", "true"}


def _numbers(column: Column) -> Array:
    if column.quantity != Kind.TEXT:
        return np.where(np.isinf(numbers := column.numbers), np.nan, numbers)
    truths = [{"false": 0, "true": 1}.get(level or "", np.nan) for level in _spelt(column)]
    return np.array(truths, np.float64).take(column.codes)


def _objects(column: Column, is_measured: bool) -> Array:
    if is_measured:
        return _numbers(column).astype(object)
    return np.array(_spelt(column), object).take(column.codes)


# Texts, a matrix or a table, and the features that each offers in a fold.

#: A guess, for judging the work in a table with text.
_TERMS_IN_A_ROW = 50


class FoldFeatures(NamedTuple):
    """A fold's features: their counts in its training rows, and what a classifier gets of them."""

    counts: ClassCounts
    train: Any
    test: Any


@dataclass(frozen=True)
class Data(ABC):
    """The training set, whose labels are `Targets.values`, and any test set's features."""

    rows: Rows
    test: Any
    plan: Plan
    n_features: int
    notes: Sequence[str] = ()

    @property
    def n_cells(self) -> int:
        """About how many values a classifier reads, if it is given every feature."""
        X = self.rows.X
        if is_sparse(X):
            return int(X.nnz)
        return int(X.shape[0] * max(X.shape[1], min(self.n_features, _TERMS_IN_A_ROW)))

    @abstractmethod
    def offer(self, fold: Fold, method: Method) -> FoldFeatures:
        """Count a fold's training rows, for all the methods with the same `way_of_counting`."""

    @property
    def _of_features(self) -> ColumnOptions:
        """The options without the covariates, which are the only columns that they give by name."""
        return self.plan.columns.without(self.plan.columns.named)

    def _sides(self, X: Any, test: Any, fold: Fold) -> tuple[Any, Any]:
        if test is not None:
            return X, test
        return take_rows(X, fold.train), take_rows(X, fold.test)

    def _training(self, X: Any, fold: Fold, method: Method) -> Rows:
        rows, at = self.rows, fold.train
        given = None if rows.given is None else take_rows(rows.given, at)
        groups = rows.groups[at] if method.grouped else None
        return Rows(X, rows.y[at], None, given, rows.feature_names, groups=groups)

    def _count(self, rows: Rows, method: Method) -> ClassCounts:
        options = self.plan.columns
        if self.plan.kind == "categories" and not method.categorical:
            options = _for_numbers(options, rows)  # the rest are for the other methods
        return _count(rows, options, method)


def _count(rows: Rows, options: ColumnOptions, method: Method) -> ClassCounts:
    plan = Plan(Purpose.COMPARE, "categories" if method.categorical else "matrix", method, options)
    return pipeline.count(rows, plan)


def way_of_counting(method: Method) -> tuple[bool, ...]:
    """Return what methods must have in common to be scored from the same counts."""
    return method.categorical, method.reads_values, method.grouped, method.families


def read_data(parts: list[Rows], plan: Plan, methods: Sequence[Method]) -> Data:
    """Read the training set and any test set, whose labels are `Targets.values`."""
    rows, note = parts[0], None
    if rows.given is not None:
        # A fault is placed among all the rows, and the note is theirs; each fold has its own model.
        covariates = read_covariates(rows.given, len(rows.y), plan.columns, is_part=False)
        labels = encode_labels(rows.y, len(rows.y), None)
        note = arrange(covariates, labels, is_sampled=False, has_all_rows=True).given.note
        rows = replace(rows, given=_as_table(rows.given))
    if rows.groups is not None:
        read_groups(rows.groups, len(rows.y))  # a fault is placed among all the rows
        (column,) = named_columns(rows.groups).values()
        rows = replace(rows, groups=np.asarray(as_arrow(column)))
    if plan.kind == "text":
        data: Data = Texts.of([rows, *parts[1:]], plan)
    else:
        data = _read_columns(rows, parts[1] if parts[1:] else None, plan, methods)
    return replace(data, notes=[*data.notes, note]) if note else data


def _as_table(given: object) -> pa.Table:
    if isinstance(given, pa.Table):
        return given
    columns = named_columns(given)
    return pa.table(list(map(as_arrow, columns.values())), list(map(str, columns)))


@dataclass(frozen=True)
class Texts(Data):
    """Texts as the matrix of their terms, so that they are tokenised once for all the folds."""

    terms: Strings | None = None

    @classmethod
    def of(cls, parts: list[Rows], plan: Plan) -> "Texts":
        """Tokenise the training set and any test set, over one vocabulary."""
        plain = replace(plan, purpose=Purpose.ROWS)
        counts = pipeline.count([Rows(part.X, part.y) for part in parts], plain)
        assert counts.data is not None
        whole, n_rows = canonical_csr(counts.data.by_row.to_scipy()), len(parts[0].y)
        X, test = (whole[:n_rows], whole[n_rows:]) if parts[1:] else (whole, None)
        n_terms = len(np.unique(X.indices))
        return cls(replace(parts[0], X=X), test, plan, n_terms, terms=counts.table.names)

    def offer(self, fold: Fold, method: Method) -> FoldFeatures:
        assert self.terms is not None
        train, test = self._sides(self.rows.X, self.test, fold)
        known = np.flatnonzero(np.bincount(train.indices, minlength=train.shape[1]))
        if not len(known):
            raise UsageError("No feature is left in a fold's training rows. Give them more text.")
        counts = self._count(self._training(own := train[:, known], fold, method), method)
        if not method.families:
            return FoldFeatures(counts, own, test[:, known])
        analyzer = self.plan.analyzer
        names = self.terms.take(known)
        named = replace(counts.table, names=names)
        counts = with_families(replace(counts, tables=(named,)), analyzer)
        assert isinstance(counts.table, FamilyTable)
        # A family counts every word that begins like it, even one that training never saw.
        members = _members(self.terms.to_list(), counts.table.families.names.to_list())
        train, test = (
            canonical_csr(sparse.hstack([X[:, known], X @ members])) for X in (train, test)
        )
        if analyzer.binary:
            train.data[:], test.data[:] = 1, 1
        return FoldFeatures(counts, train, test)


def _members(terms: list[str], families: list[str]) -> sparse.csc_array:
    """Return which of some sorted terms belong to each family, such as ``refund*``."""
    found = []
    for family in families:
        ends = (bisect.bisect_left(terms, family[:-1] + last) for last in ("", "\U0010ffff"))
        found.append([term for term in range(*ends) if " " not in terms[term]])
    indices = np.array([term for each in found for term in each], np.int64)
    starts = offsets_of(np.array(list(map(len, found)), np.int64))
    return sparse.csc_array((np.ones_like(indices), indices, starts), (len(terms), len(families)))


@dataclass(frozen=True)
class Columns(Data):
    """A matrix or a table, whose features are its columns."""

    #: The training set and any test set as numbers, if they hold nothing else.
    numbers: tuple[Any, Any] | None = None

    def offer(self, fold: Fold, method: Method) -> FoldFeatures:
        train, test = self._sides(self.rows.X, self.test, fold)
        counts = self._count(self._training(train, fold, method), method)
        if self.numbers is not None:
            return FoldFeatures(counts, *self._sides(*self.numbers, fold))
        return FoldFeatures(counts, *typed_arrays(train, test, self._of_features))


@dataclass(frozen=True)
class TableWithText(Data):
    """A table whose features are its terms, levels and thresholds, as in `TableSelector`."""

    def offer(self, fold: Fold, method: Method) -> FoldFeatures:
        train, test = self._sides(self.rows.X, self.test, fold)
        plain = Method(
            "chi2_docs",
            families=method.families,
            memory_limit=method.memory_limit,
            n_threads=method.n_threads,
        )
        rows = self._training(train, fold, method)
        # Covariates and groups have no say in which features are offered.
        plan = replace(self.plan, purpose=Purpose.ROWS, method=plain, columns=self._of_features)
        counts = pipeline.count(replace(rows, given=None, groups=None), plan)
        offered = candidates(counts, plain, plan.analyzer)
        everything = np.arange(offered.counts.table.n_features)
        X = canonical_csr(offered.matrix(everything).to_scipy())
        rows = replace(rows, X=X.sign() if method.categorical else X, feature_names=None)
        counts = _count(rows, _for_numbers(self.plan.columns, rows), method)
        others = offered.recipe(everything).matrix(test, method.n_threads)
        return FoldFeatures(counts, X, canonical_csr(others.to_scipy()))


def _read_columns(rows: Rows, other: Rows | None, plan: Plan, methods: Sequence[Method]) -> Data:
    """Check all the rows, so that a fault is placed among them, and leave out the identifiers."""
    X = _container(rows.X)
    test = None if other is None else _container(other.X)
    if test is not None:
        _check_same_columns(X, test)
    names = rows.feature_names or (feature_names(X) if is_frame(X) else None)
    rows = replace(rows, X=X, feature_names=names)
    text = text_columns(X, plan.text, plan.columns)
    excluded = dict[int, str]()
    checker = Columns(rows, test, plan, X.shape[1])
    for method in {way_of_counting(each)[:2]: each for each in methods}.values():
        method = replace(method, grouped=False, families=False)
        if text:
            whole = replace(plan, purpose=Purpose.SCORE, kind="categories", text=text)
            whole = replace(whole, method=Method("chi2_categorical"))
            table = pipeline.count(replace(rows, groups=None), whole).table
        else:
            table = checker._count(replace(rows, groups=None), method).table
            if other is not None:
                plain = replace(method, conditional=False)
                checker._count(Rows(test, other.y, feature_names=names), plain)
        excluded |= (
            column_types(table).excluded if isinstance(table, ValueTable) else table.excluded
        )
    reasons = {j: why for j, why in excluded.items() if j not in text}
    notes = [
        Message("Not used: {name!r}, since {why}.", name=names[j] if names else j, why=why)
        for j, why in reasons.items()
    ]
    kept = np.setdiff1d(np.arange(X.shape[1]), list(reasons))
    if not len(kept):
        raise UsageError(
            "Every column is an identifier. To use one, name it in {numeric} or {nominal}."
        )
    options = _for_columns(plan.columns, rows, kept)
    if reasons:
        X, test = take_columns(X, kept), None if test is None else take_columns(test, kept)
    rows = replace(rows, X=X, feature_names=names and [names[j] for j in kept])
    plan = replace(plan, columns=options, text=np.searchsorted(kept, text).tolist())
    if text:
        data = TableWithText(rows, test, replace(plan, kind="categories"), 0, notes)
        first = replace(methods[0], name="chi2_docs", combine=None, grouped=False, families=False)
        fold = Fold(np.arange(X.shape[0]), np.arange(1))
        return replace(data, n_features=data.offer(fold, first).train.shape[1])
    if any(method.families for method in methods):
        raise UsageError("{it} is for text, and X has none. Leave it out.", it=Option("families"))
    numbers = [plain_numbers(each) for each in (X, test) if each is not None]
    if any(each is None for each in numbers) or (options.nominal and not is_sparse(X)):
        return Columns(rows, test, plan, len(kept), notes)
    numbers = list(map(canonical_csr, numbers)) if any(map(is_sparse, numbers)) else numbers
    pair = numbers[0], None if test is None else numbers[1]
    return Columns(rows, test, plan, len(kept), notes, pair)


def _container(X: object) -> Any:
    X = as_container(X, objects=True)
    if is_sparse(X):
        return plain_numbers(X)
    return X if is_frame(X) else np.asarray(X[:, :])


def _of_covariates(options: ColumnOptions, rows: Rows) -> dict[str, Any]:
    """Return what ``numeric`` and ``nominal`` say of the covariates, which go by name."""
    given = [] if rows.given is None else rows.given.column_names
    return {
        option: [name for name in getattr(options, option) or () if name in given]
        for option in ("numeric", "nominal")
    }


def _for_columns(options: ColumnOptions, rows: Rows, kept: Array) -> ColumnOptions:
    """Return the options for some of the columns, which they then give by position."""
    theirs = _of_covariates(options, rows)
    own = options.without([*theirs["numeric"], *theirs["nominal"]])
    own = own.for_part(rows.feature_names, rows.X.shape[1], kept)
    both: dict[str, Any] = {
        option: [*(getattr(own, option) or ()), *names] for option, names in theirs.items()
    }
    return replace(own, **both)


def _for_numbers(options: ColumnOptions, rows: Rows) -> ColumnOptions:
    """Return those of a table's options that have a meaning for a method that reads numbers."""
    theirs = _of_covariates(options, rows)
    if not is_frame(rows.X):
        return ColumnOptions(**theirs)
    return ColumnOptions(
        numeric=options.numeric,
        nominal=theirs["nominal"],
        decimal=options.decimal,
        dayfirst=options.dayfirst,
    )


def _check_same_columns(X: Any, test: Any) -> None:
    if X.shape[1] != test.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} columns and the test set {test.shape[1]}. Give both the same."
        )
    names = [feature_names(each) if is_frame(each) else None for each in (X, test)]
    for ours, theirs in zip(names[0] or (), names[1] or (), strict=False):
        if ours != theirs:
            raise ValueError(
                f"X has the column {ours!r} where the test set has {theirs!r}. "
                "Give both the same, in one order."
            )
