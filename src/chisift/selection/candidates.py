"""The features that a table offers, counted as one sparse matrix for any method to rank."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from chisift.arrays import Array, Floats
from chisift.counting.categories import CategoricalBlock
from chisift.counting.cells import WEIGHT_POWERS, Plane
from chisift.counting.counts import ClassCounts, count_batches
from chisift.counting.families import family_members, with_families
from chisift.counting.levels import term_names
from chisift.counting.matrices import MatrixBlock
from chisift.counting.table import CountTable
from chisift.counting.value_table import ValueTable
from chisift.data.columns.bins import quantile_tops
from chisift.data.columns.new_cells import digest_of
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import Column, EncodedTable
from chisift.data.matrices import Compressed, Matrix, take_columns
from chisift.data.strings import Strings
from chisift.errors import Message, UsageError
from chisift.options import MDL
from chisift.selection.conditions import ColumnLevels, Condition, term_conditions
from chisift.selection.indicators import (
    Feature,
    Indicators,
    as_table,
    combined,
    condition_matrix,
    distinct_of_cells,
    factors_of,
    name_of,
    side_by_side,
)
from chisift.selection.offers import Offer
from chisift.selection.pairs.tables import search_pairs
from chisift.stats.measures.discretisation import discretise
from chisift.stats.method import Method
from chisift.stats.rank import notes_of
from chisift.stats.task import Task
from chisift.text.analyzer import Analyzer
from chisift.text.families import check_families
from chisift.text.matrix import Terms

#: The segments that are offered are those of at most so many pairs, whose q is under this level.
_MOST_PAIRS, _LEVEL = 20, 0.05
#: The 5% point of chi-squared. Offering the other segments too did worse in cross-validation.
_LEAST_DEVIANCE = 3.84
#: Numbers are amounts if joining neighbours keeps this share of the score. Codes keep about half.
_KEPT_BY_AMOUNTS = 0.8


@dataclass(frozen=True, kw_only=True)
class Candidates(Offer):
    """A table's levels, thresholds and segments, and then the terms of each column of text.

    The counts and rows are those of one matrix, which has a column for each.
    """

    _table: CountTable
    _features: Sequence[Feature]
    #: The terms of each column of free text, with any families.
    _texts: dict[int, CountTable]
    _analyzer: Analyzer

    def recipe(self, kept: Array) -> Indicators:
        found = {i: self._features[i] for i in kept[kept < len(self._features)].tolist()}
        for j, table, first, terms in self._terms_among(kept):
            presences = zip(term_conditions(table, terms, j), strict=True)
            found |= zip((first + terms).tolist(), presences, strict=True)
        features, texts = [found[i] for i in kept.tolist()], {}
        for j, table, _, terms in self._terms_among(kept):
            used = {c.term for each in features for c in each if c.column == j and c.term}
            if used:
                families = family_members(table, terms)
                texts[j] = Terms.of(Strings.of(sorted(used)), self._analyzer, families)
        names, levels = self._table.names, self._table.levels
        assert levels is not None
        keys, words = levels.keys, defaultdict[int, set[str]](set)
        is_used = np.isin(keys.features, [each.column for feature in features for each in feature])
        odd = keys[is_used & keys.is_text & levels.types.is_measured[keys.features]]
        for j, word in zip(odd.features.tolist(), odd.spelt().to_pylist(), strict=True):
            words[j].add(digest_of(word))
        columns = None if names is None else names.to_list()
        return Indicators(features, columns, levels.types, texts, dict(words))

    def families(self, kept: Array) -> dict[str, list[str]]:
        return {
            f"{table.settings['column']}: {name}": members
            for _, table, _, terms in self._terms_among(kept)
            for name, members in family_members(table, terms).items()
        }

    def _terms_among(self, kept: Array) -> Iterator[tuple[int, CountTable, int, Array]]:
        """Yield each column of text, with its table, its first candidate and its kept terms."""
        first = len(self._features)
        for j, table in self._texts.items():
            yield j, table, first, kept[(kept >= first) & (kept < first + table.n_features)] - first
            first += table.n_features


def candidates(
    counts: ClassCounts, method: Method, analyzer: Analyzer | None = None, pairs: bool = False
) -> Candidates:
    """Return the candidates of a table whose rows were kept, as ``method`` needs them."""
    values, data, analyzer = counts.table, counts.data, analyzer or Analyzer()
    if data is None:
        raise UsageError(
            "Choosing among a table's levels and terms needs all its rows in memory. Give a sample."
        )
    if values.weight == 0:
        raise UsageError("Every {sample_weight} is zero. Give some row a positive weight.")
    block = data.blocks[0]
    assert isinstance(values, ValueTable)
    assert isinstance(block, CategoricalBlock)
    table = discretise(values, "level", None).in_full()
    assert table.levels is not None
    texts, matrices = {}, []
    for j, terms, rows in zip(block.text_columns, counts.tables[1:], data.blocks[1:], strict=True):
        own = ClassCounts((terms,), replace(data, blocks=(rows,)))
        if method.families and terms.n_features:
            check_families(analyzer)
            own = with_families(own, analyzer)
        assert own.data is not None
        texts[j] = own.table
        matrices.append(own.data.by_row.to_scipy())

    features: list[Feature] = [(each,) for each in _conditions(table, counts.pooled)]
    features += _segments(counts, method) if pairs else []
    cells = _matrix_of(features, table, block, texts, matrices)
    names = Strings.of(
        [*map(name_of, features), *itertools.chain(*map(term_names, texts.values()))]
    )
    of_columns = Method("chi2_categorical", combine="trend" if method.is_trend else None)
    notes = notes_of(Task(table, of_columns))
    if not len(names):
        raise UsageError(
            "No column offers a feature: in these {n:,} sample(s), each has one value or is left "
            "out. {notes}",
            n=table.n_rows,
            notes=Message.of([part for note in notes for part in (note, " ")]),
        )
    matrix = Matrix(Compressed.of(side_by_side([cells, *matrices])))
    planes = method.planes | data.planes & {*WEIGHT_POWERS}
    whole = count_batches(
        [replace(data, blocks=(MatrixBlock(matrix, method.n_threads),), planes=planes)]
    )
    named = replace(whole.table, names=names)
    whole = ClassCounts((named,), whole.data, counts.warnings)
    return Candidates(
        whole, notes, _table=table, _features=features, _texts=texts, _analyzer=analyzer
    )


def _conditions(table: CountTable, pooled: Mapping[int, int]) -> Iterator[Condition]:
    """Yield the conditions of every column but identifiers and free text.

    None tells apart two values that are ``pooled``.
    """
    assert table.levels is not None
    weights, starts = table.doc_freq(), table.levels.starts
    by_class = table.by_class().cells.plane(Plane.PRESENCE).to_scipy(table.n_columns).tocsc()
    bins = (
        ColumnOptions().settings["bins"]
        if table.settings["bins"] == MDL
        else table.settings["bins"]
    )
    for j in np.flatnonzero(np.diff(starts) > 1).tolist():
        n_bins = None if table.levels.is_binned[j] else bins
        column, first, stop = ColumnLevels(table, j), int(starts[j]), int(starts[j + 1])
        # Between a column's low and high thresholds one bin is left over, which hides the rest.
        own = pooled if column.is_value.all() else {}
        pairs = [(a - first, b - first) for a, b in own.items() if first <= a < stop]
        are_amounts = bool(column.stands_apart.any()) and (
            n_bins is None or _neighbours_agree(by_class[:, first : first + column.n_ordered])
        )
        offered = _of_column(column, weights[first:stop], n_bins, table.row_weight, are_amounts)
        for levels, condition in offered:
            if all((a in levels) == (b in levels) for a, b in pairs):
                yield condition


def _neighbours_agree(by_class: sparse.csc_array) -> bool:
    """Return whether neighbouring numbers go with the same classes, as amounts do and codes do not.

    The answer changes what new numbers meet, and no feature of the rows that were counted.
    """
    cells, sizes = by_class.tocoo(), by_class.sum(axis=1)

    def phi_squared(levels: Array) -> float:
        joined = sparse.csr_array((cells.data, (cells.row, levels))).tocoo()
        expected = sizes[joined.row] * np.bincount(joined.col, joined.data)[joined.col]
        return float((joined.data**2 / expected).sum()) - 1

    in_twos = max(phi_squared(cells.col // 2), phi_squared((cells.col + 1) // 2))
    return in_twos >= _KEPT_BY_AMOUNTS * phi_squared(cells.col)


def _of_column(
    column: ColumnLevels, weights: Floats, n_bins: int | None, row_weight: float, are_amounts: bool
) -> Iterator[tuple[range, Condition]]:
    """Yield a column's thresholds and levels, each after the levels that meet it.

    Of a split in two, the smaller side is enough. An amount is offered with the range around it.
    """
    n = column.n_ordered

    def one(level: int) -> tuple[range, Condition]:
        is_range = are_amounts and level < n and column.stands_apart[level]
        condition = column.between(level, level) if is_range else column.one(level)
        return range(level, level + 1), condition

    if len(weights) == 2 and column.is_value.all():
        yield one(int(weights[1] <= weights[0]))
        return
    cuts = np.arange(max(n - 1, 0))
    if n_bins is not None and n > n_bins:  # codes, which may have an order all the same
        places = np.arange(n, dtype=np.float64)
        marks = quantile_tops(np.array([0, n]), places, weights[:n], n_bins, row_weight)
        cuts = np.flatnonzero(marks)
    below, covered = np.cumsum(weights[:n]), set()
    for cut in cuts.tolist():
        first, last = (0, cut) if 2 * below[cut] <= below[-1] else (cut + 1, n - 1)
        covered |= {first} if first == last else set()
        yield range(first, last + 1), column.between(first, last)
    for level in np.flatnonzero(column.is_value & (weights > 0)).tolist():
        if level not in covered:
            yield one(level)


def _segments(counts: ClassCounts, method: Method) -> list[Feature]:
    """Return the segments that depart from their columns' separate effects, in pairs that do."""
    n_features = sum(table.n_features for table in counts.tables)
    if n_features < 2 or np.count_nonzero(counts.table.sizes) < 2:
        return []
    lines = search_pairs(counts, _MOST_PAIRS, n_threads=method.n_threads).lines
    return [
        (line.first_conditions[i], line.second_conditions[j])
        for line in itertools.takewhile(lambda each: each.pair.log10_q < math.log10(_LEVEL), lines)
        for i, j in _departing(line.pair.deviances)
    ]


def _departing(deviances: Floats) -> list[list[int]]:
    # An interaction may be spread so evenly that no one segment is significant.
    least = min(_LEAST_DEVIANCE, deviances.max() / 2)
    return [[i, j] for i, j in np.argwhere(deviances > least).tolist()]


def _matrix_of(
    features: Sequence[Feature],
    table: CountTable,
    block: CategoricalBlock,
    texts: dict[int, CountTable],
    matrices: Sequence[sparse.csr_array],
) -> sparse.csr_array:
    """Work out features just as new rows' are, so that the two cannot disagree."""
    assert table.levels is not None
    X = as_table(block.X if block.mask is None else np.ma.array(block.X, mask=block.mask))
    of_cells = distinct_of_cells(features)
    used = list(dict.fromkeys(each.column for each in of_cells))
    types, columns = table.levels.types.of_columns(np.array(used, np.int64)), list[Column]()
    if used:
        part = take_columns(X, np.array(used))
        columns = EncodedTable.of(part, None, ColumnOptions()).columns(types)
    base = condition_matrix(of_cells, dict(zip(used, columns, strict=True)), X.shape[0])
    if all(len(feature) == 1 for feature in features):
        return base
    terms = [(j, term) for j, each in texts.items() if each.names for term in each.names.to_list()]
    return combined(side_by_side([base, *matrices]), factors_of(features, of_cells, terms))
