"""The features that were chosen from a table, and finding them in new rows."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from chisift.arrays import Array, Plain, offsets_of
from chisift.data.columns.encoding import arrow_columns, as_arrow
from chisift.data.columns.new_cells import Training
from chisift.data.columns.reading import Column
from chisift.data.columns.records import (
    columns_of_records,
    is_records,
    lacks_columns,
    table_of,
    warn_of_nested,
)
from chisift.data.columns.types import ColumnTypes
from chisift.data.frames import feature_names, is_a, is_frame, is_sparse
from chisift.data.matrices import Compressed, as_container, take_columns
from chisift.data.streams import is_stream
from chisift.selection.conditions import Condition, rows_meeting
from chisift.selection.few_rows import MOST_ROWS, FewRows
from chisift.text.matrix import Terms

#: A condition, or two that make a segment. A term by itself is counted; the rest are 0 or 1.
Feature: TypeAlias = tuple[Condition, ...]


def name_of(feature: Feature) -> str:
    """Return a name such as ``plan = basic and tenure <= 6``."""
    return " and ".join(condition.name for condition in feature)


@dataclass(frozen=True)
class Indicators:
    """Some features of a table. Nothing is kept of the levels and terms that they do not use."""

    features: Sequence[Feature]
    #: The names of the table's columns, if it had any, and how each is read.
    columns: list[str] | None
    types: ColumnTypes
    #: The terms that are needed of each column of free text.
    texts: Mapping[int, Terms]
    #: The digests of the words that training had among the numbers of each measurement in use.
    #: Selectors of release 0.3 have ``None``, and take any word for a level.
    words: Mapping[int, Set[str]] | None = None

    @classmethod
    def of_plain(cls, plain: Plain) -> "Indicators":
        """Undo `as_plain`."""
        return cls(
            [tuple(map(Condition.of_plain, feature)) for feature in plain["features"]],
            plain["columns"],
            ColumnTypes.of_plain(plain["types"]),
            {each["column"]: Terms.of_plain(each["terms"]) for each in plain["texts"]},
            None if (words := plain.get("words")) is None else {j: set(own) for j, own in words},
        )

    def as_plain(self) -> Plain:
        """Return the features as JSON's values, but for the terms: see `Terms.as_plain`."""
        return {
            "features": [[each.as_plain() for each in feature] for feature in self.features],
            "columns": self.columns,
            "types": self.types.as_plain(),
            "texts": [{"column": j, "terms": terms.as_plain()} for j, terms in self.texts.items()],
            "words": None
            if self.words is None
            else [[j, sorted(w)] for j, w in self.words.items()],
        }

    def as_rules(self) -> list[Plain]:
        """Return `TableSelector.rules_`."""
        return [
            {
                "name": name_of(feature),
                "counted": len(feature) == 1 and self._is_counted(feature[0]),
                "conditions": [
                    each.as_rule(self._name_of(each.column), self.types) for each in feature
                ],
            }
            for feature in self.features
        ]

    def _is_counted(self, condition: Condition) -> bool:
        return condition.term is not None and not self.texts[condition.column].analyzer.binary

    def _name_of(self, j: int) -> str | int:
        return j if self.columns is None else self.columns[j]

    @property
    def names(self) -> list[str]:
        return list(map(name_of, self.features))

    def names_for(self, columns: Sequence[str]) -> list[str]:
        """Return the names that the features have if the table's columns have these."""
        if len(columns) != self.n_columns:
            raise ValueError(
                "input_features should have length equal to number of features "
                f"({self.n_columns}), got {len(columns)}."
            )
        if self.columns is not None:
            if list(columns) != self.columns:
                raise ValueError("input_features is not equal to feature_names_in_.")
            return self.names

        def named(each: Condition) -> Condition:
            return replace(each, name=each.name.replace(f"x{each.column}", columns[each.column], 1))

        return [name_of(tuple(map(named, feature))) for feature in self.features]

    @property
    def n_columns(self) -> int:
        return len(self.types.quantities)

    def matrix(self, X: Any, n_threads: int | None) -> Compressed:
        """Return the features of some rows, whose cells are read as they were in training."""
        if isinstance(X, str | bytes):
            raise ValueError("X is text, and rows are needed. If it is JSON, pass json.loads(X).")
        if is_records(X := list(X) if isinstance(X, Iterator) and not is_stream(X) else X):
            columns, n_rows = columns_of_records(X, self._names_in_use)
            if n_rows <= MOST_ROWS and (
                found := self._few_rows.matrix(list(map(_listed, columns)), n_rows)
            ):
                return found
            X = table_of(columns, self._names_in_use)
            return self._of_table(X, np.arange(len(columns)), n_rows, n_threads)
        X = X if is_frame(X) else as_table(X)
        places, n_rows = self._places(X), X.shape[0]
        if n_rows <= MOST_ROWS and (found := self._few_rows.matrix(_cells_of(X, places), n_rows)):
            return found
        return self._of_table(X, places, n_rows, n_threads)

    def _of_table(self, X: Any, places: Array, n_rows: int, n_threads: int | None) -> Compressed:
        """Take a table that has the columns in use at these places."""
        n_read = len(self._training.names)
        columns = self._training.read(_in_order(X, places[:n_read])) if n_read else []
        parts = [
            condition_matrix(self._of_cells, dict(zip(self._used, columns, strict=False)), n_rows)
        ]
        for j, place in zip(self.texts, places[n_read:], strict=True):
            (cells,) = arrow_columns(take_columns(X, np.array([place])))
            parts.append(
                self.texts[j].matrix(_as_texts(cells, self._name_of(j)), n_threads).to_scipy()
            )
        found = combined(side_by_side(parts), self.factors)
        indptr, indices = found.indptr.astype(np.int64), found.indices.astype(np.uint32, copy=False)
        return Compressed(indptr, indices, found.data, found.shape)

    @cached_property
    def _used(self) -> list[int]:
        """The columns that the features use: those of the conditions, and then those of text."""
        return [*dict.fromkeys(each.column for each in self._of_cells), *self.texts]

    @cached_property
    def _names_in_use(self) -> list[str]:
        if self.columns is None:
            raise ValueError(
                "The table of training had no column names, so a row cannot be a dict. Give lists "
                "of all the columns in their order, or fit on a data frame."
            )
        if len(set(names := [self.columns[j] for j in self._used])) < len(names):
            raise ValueError(
                "Two columns in use have one name, so a row cannot be a dict. Give a frame."
            )
        return names

    @cached_property
    def _training(self) -> Training:
        used = self._used[: len(self._used) - len(self.texts)]
        words = None if self.words is None else [self.words.get(j, set()) for j in used]
        types = self.types.of_columns(np.array(used, np.int64))
        return Training(list(map(self._name_of, used)), types, words)

    @cached_property
    def _few_rows(self) -> FewRows:
        return FewRows(self._training, self._of_cells, list(self.texts.values()), self.factors)

    @cached_property
    def _of_cells(self) -> list[Condition]:
        return distinct_of_cells(self.features)

    @cached_property
    def factors(self) -> list[list[int]]:
        """What each feature is made of: see `factors_of`."""
        terms = [
            (j, term)
            for j, each in self.texts.items()
            for term in each.vocabulary.strings().to_list()
        ]
        return factors_of(self.features, self._of_cells, terms)

    def _places(self, X: Any) -> Array:
        """Return where each column in use is in a table: by name, if both have names."""
        names = feature_names(X) if is_frame(X) else None
        if names is None or self.columns is None or names == self.columns:
            if X.shape[1] != self.n_columns:
                raise ValueError(
                    f"X has {X.shape[1]} features, but TableSelector is expecting "
                    f"{self.n_columns} features as input. Give the columns of training, in order."
                )
            return np.array(self._used, np.int64)
        found = defaultdict(list)
        for place, name in reversed(list(enumerate(names))):
            found[name].append(place)
        places = [found[name].pop() if found[name] else -1 for name in self.columns]
        if lacking := [self.columns[j] for j in self._used if places[j] < 0]:
            raise lacks_columns(lacking)
        return np.array([places[j] for j in self._used], np.int64)


def _listed(cells: Any) -> Sequence[Any]:
    return cells if isinstance(cells, list | tuple | range) else as_arrow(cells).to_pylist()


def _cells_of(X: Any, places: Array) -> Sequence[Sequence[Any]]:
    """Return some columns of a few rows as Python's values."""
    if is_a(X, "pandas", "DataFrame") and X.shape[1] < 4 * len(places) + 20:
        X = X.to_numpy(object)  # which is quicker than taking the columns first
    if isinstance(X, np.ndarray) and X.dtype.kind in "biufOU":
        return list(X[:, places].T.tolist())
    return [each.to_pylist() for each in arrow_columns(_in_order(X, places))] if len(places) else []


def _in_order(X: Any, places: Array) -> Any:
    """Return some columns of a frame or an array, in this order."""
    return X if np.array_equal(places, np.arange(X.shape[1])) else take_columns(X, places)


def _as_texts(cells: pa.ChunkedArray, name: str | int) -> pa.ChunkedArray:
    if not pa.types.is_nested(cells.type):
        return cells.cast(pa.large_string())
    warn_of_nested(name)
    return pa.chunked_array([pa.nulls(len(cells), pa.large_string())])


def as_table(X: Any) -> Any:
    """Return a frame or a dense array."""
    X = as_container(X, objects=True)
    if is_sparse(X):
        raise ValueError("X is a sparse matrix, and a table is needed. Use Selector for a matrix.")
    return X if is_frame(X) else X[:, :]


def distinct_of_cells(features: Iterable[Feature]) -> list[Condition]:
    """Return the different conditions of some features that are not terms, column by column."""
    found = dict.fromkeys(each for feature in features for each in feature if each.term is None)
    return sorted(found, key=lambda condition: condition.column)


def condition_matrix(
    conditions: Sequence[Condition], columns: Mapping[int, Column], n_rows: int
) -> sparse.csr_array:
    """Return which rows meet each of some conditions, which are in order of column."""
    by_column = itertools.groupby(conditions, lambda condition: condition.column)
    rows = [each for j, some in by_column for each in rows_meeting(some, columns[j])]
    return _indicator_matrix(rows, n_rows)


def factors_of(
    features: Iterable[Feature], of_cells: Sequence[Condition], terms: Sequence[tuple[int, str]]
) -> list[list[int]]:
    """Return each feature's places among ``of_cells`` and then ``terms``; ``~j`` is absence."""
    place_of = {key: place for place, key in enumerate([*of_cells, *terms])}

    def place(each: Condition) -> int:
        if each.term is None:
            return place_of[each]
        term = place_of[each.column, each.term]
        return ~term if each.is_negated else term

    return [list(map(place, feature)) for feature in features]


def combined(base: sparse.csr_array, factors: Sequence[Sequence[int]]) -> sparse.csr_array:
    """Return a column for each list of factors: a column of ``base``, or where several all hold."""
    columns = np.array([each[0] for each in factors], np.int64)
    if segments := [i for i, each in enumerate(factors) if len(each) > 1]:
        by_column = base.tocsc()

        def holds(factor: int) -> Array:
            j, found = max(factor, ~factor), np.zeros(base.shape[0], np.bool_)
            found[by_column.indices[slice(*by_column.indptr[j : j + 2])]] = True
            return found if factor >= 0 else ~found

        rows = [np.flatnonzero(np.all(list(map(holds, factors[i])), axis=0)) for i in segments]
        columns[segments] = base.shape[1] + np.arange(len(segments))
        base = side_by_side([base, _indicator_matrix(rows, base.shape[0])])
    chosen = base[:, columns]
    chosen.sort_indices()
    return chosen


def side_by_side(parts: Sequence[sparse.csr_array]) -> sparse.csr_array:
    """Join matrices of the same rows."""
    return parts[0] if len(parts) == 1 else sparse.hstack(parts, "csr", np.int64)


def _indicator_matrix(rows: Sequence[Array], n_rows: int) -> sparse.csr_array:
    """Return the matrix whose column j is 1 in ``rows[j]``."""
    indptr = offsets_of(np.array(list(map(len, rows)), np.int64))
    # Most of scikit-learn's models take only 32-bit indices.
    index_type = np.int32 if max(indptr[-1], n_rows) < 2**31 else np.int64
    indices: Array = np.concatenate([np.empty(0, index_type), *rows], dtype=index_type)
    parts: tuple[Array, Array, Array] = (
        np.ones(len(indices), np.int8),
        indices,
        indptr.astype(index_type),
    )
    by_row: sparse.csr_array = sparse.csc_array(parts, shape=(n_rows, len(rows))).tocsr()
    counts: sparse.csr_array = by_row.astype(np.int64)
    return counts
