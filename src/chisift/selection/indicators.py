"""The features that were chosen from a table, and finding them in new rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

from chisift.arrays import Array, Plain, offsets_of
from chisift.data.columns.cells import Kind
from chisift.data.columns.encoding import arrow_columns
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import EncodedTable
from chisift.data.columns.types import ColumnTypes
from chisift.data.frames import feature_names, is_frame, is_sparse
from chisift.data.matrices import Compressed, as_container, take_columns
from chisift.errors import Message, warn
from chisift.selection.conditions import Condition, rows_meeting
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

    @classmethod
    def of_plain(cls, plain: Plain) -> "Indicators":
        """Undo `as_plain`."""
        return cls(
            [tuple(map(Condition.of_plain, feature)) for feature in plain["features"]],
            plain["columns"],
            ColumnTypes.of_plain(plain["types"]),
            {each["column"]: Terms.of_plain(each["terms"]) for each in plain["texts"]},
        )

    def as_plain(self) -> Plain:
        """Return the features as JSON's values, but for the terms: see `Terms.as_plain`."""
        return {
            "features": [[each.as_plain() for each in feature] for feature in self.features],
            "columns": self.columns,
            "types": self.types.as_plain(),
            "texts": [{"column": j, "terms": terms.as_plain()} for j, terms in self.texts.items()],
        }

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
        """Return the features of a table's rows, whose cells are read as they were in training."""
        if is_frame(X) and not X.shape[0]:
            self._places(X)
            return Compressed.of(sparse.csr_array((0, len(self.features)), dtype=np.int64))
        X = as_table(X)
        places, of_cells = self._places(X), self._of_cells
        parts = [condition_matrix(of_cells, X, places, self.types, are_new=True)]
        for j, terms in self.texts.items():
            (cells,) = arrow_columns(take_columns(X, places[[j]]))
            parts.append(terms.matrix(cells.cast(pa.large_string()), n_threads).to_scipy())
        found = combined(side_by_side(parts), self.factors)
        return Compressed(
            found.indptr.astype(np.int64),
            found.indices.astype(np.uint32, copy=False),
            found.data,
            found.shape,
        )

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
        """Return where each column of training is in a table: by name, if both have names."""
        names = feature_names(X) if is_frame(X) else None
        if names is None or self.columns is None or names == self.columns:
            if X.shape[1] != self.n_columns:
                raise ValueError(
                    f"X has {X.shape[1]} features, but TableSelector is expecting "
                    f"{self.n_columns} features as input. Give the columns of training, in order."
                )
            return np.arange(self.n_columns)
        found = defaultdict(list)
        for place, name in reversed(list(enumerate(names))):
            found[name].append(place)
        places = [found[name].pop() if found[name] else -1 for name in self.columns]
        if lacking := [name for name, at in zip(self.columns, places, strict=True) if at < 0]:
            raise ValueError(
                f"X lacks {len(lacking):,} of the columns of training: {lacking[:10]}. Add them; "
                "their cells may be missing."
            )
        return np.array(places)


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
    conditions: Sequence[Condition],
    X: Any,
    places: Array,
    types: ColumnTypes,
    are_new: bool = False,
) -> sparse.csr_array:
    """Return which rows meet each condition, in order of column. Column j is ``places[j]``."""
    by_column = defaultdict(list)
    for condition in conditions:
        by_column[condition.column].append(condition)
    rows = []
    if by_column:
        used = np.array(sorted(by_column, key=lambda j: places[j]))
        part = take_columns(X, places[used])
        table = EncodedTable.of(part, feature_names(part) if is_frame(X) else None, ColumnOptions())
        own = types.of_columns(used)
        columns = dict(zip(used.tolist(), table.columns(own), strict=True))
        if are_new:
            _warn_of_new_spellings(table, own, table.names or places[used].tolist())
        rows = [each for j, some in by_column.items() for each in rows_meeting(some, columns[j])]
    return _indicator_matrix(rows, X.shape[0])


def _warn_of_new_spellings(
    table: EncodedTable, types: ColumnTypes, names: Sequence[str | int]
) -> None:
    """Name the cells of measurements that nothing in training says how to read."""
    for values in (part.values for part in table.parts if len(part.values.texts)):
        factors, quantities = types.factors(values), types.quantities[values.features]
        has_other_unit = factors is not None and np.isnan(factors) & (quantities == Kind.NUMBER)
        is_open = types.are_unsettled(values) & values.cells.is_date & (quantities != Kind.TEXT)
        for is_odd, said in (
            (has_other_unit, "is not in the unit of training, and so meets no threshold"),
            (is_open, "was read with the month first. If the day is, fit with {dayfirst:True}"),
        ):
            odd = values[np.flatnonzero(is_odd)]
            for i in np.unique(odd.features, return_index=True)[1].tolist():
                name, (cell,) = names[odd.features[i]], odd[i : i + 1].spelt().to_pylist()
                template = "In column {name!r}, a cell such as {cell!r:.40} {said}."
                warn(template, name=name, cell=cell, said=Message(said))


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
