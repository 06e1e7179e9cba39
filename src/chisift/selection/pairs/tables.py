"""Searching the pairs of a table, of texts, or of both: from counted rows to a `PairList`."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from chisift.arrays import Array, Flags, Offsets
from chisift.counting.categories import CategoricalBlock
from chisift.counting.cells import Plane
from chisift.counting.column_types import as_levels
from chisift.counting.counts import Block, ClassCounts
from chisift.counting.levels import Levels
from chisift.counting.table import CountTable, names_at
from chisift.counting.units import Units
from chisift.counting.value_table import ValueTable
from chisift.data.frames import single_block
from chisift.display import progress_bar
from chisift.errors import Message, UsageError, whole_number
from chisift.kernels.runtime.resources import steps, thread_count
from chisift.options import MDL, SHORTLIST
from chisift.selection.conditions import ColumnLevels, Condition, term_conditions
from chisift.selection.pairs.found import Pair, PairLine, PairList
from chisift.selection.pairs.search import check_width, find_pairs
from chisift.stats.measures.discretisation import discretise
from chisift.stats.method import Method
from chisift.stats.rank import notes_of
from chisift.stats.ranking import best_first
from chisift.stats.task import Task

#: The most whole numbers that the values of a matrix may span, to be used as their own codes.
_WIDEST_SPAN = 16
#: From this many rows × columns², a search shows its progress in a terminal or a notebook.
_LONG_SEARCH = 10**11
#: The values that are converted at a time.
_BLOCK = 1 << 18


@dataclass(frozen=True)
class _Coded:
    """The features of one block, as the arguments of `find_pairs`."""

    codes: Array
    n_levels: Array
    ordered: Flags
    missing_last: Flags
    names: list[str | int]
    #: From a feature and the pooled level of each of its codes, to what those levels stand for.
    conditions: Callable[[int, Offsets], list[Condition]]
    notes: Sequence[str]
    #: From a feature that is in bins, to the order of the rows' values; from another, to None.
    ranks: Callable[[int], Array | None] = lambda _: None


def search_pairs(
    counts: ClassCounts,
    n: int = 20,
    shortlist: int = SHORTLIST,
    n_threads: int | None = None,
) -> PairList:
    """Return the ``n`` best pairs of rows that were kept beside their counts."""
    table, data = counts.table, counts.data
    assert data is not None
    _check(counts)
    shortlist = whole_number("shortlist", shortlist, least=2)
    text_columns = iter(getattr(data.blocks[0], "text_columns", [0]))
    widths = [(each.n_features, isinstance(each, ValueTable)) for each in counts.tables]
    check_width(sum(width if is_whole else min(width, shortlist) for width, is_whole in widths))
    parts = [
        _coded_columns(each, block, data.labels.weights, n_threads)
        if isinstance(each, ValueTable) and isinstance(block, CategoricalBlock)
        else _coded_terms(each, block, next(text_columns), shortlist)
        for each, block in zip(counts.tables, data.blocks, strict=True)
    ]
    codes = parts[0].codes if len(parts) == 1 else np.hstack([part.codes for part in parts])
    names = [name for part in parts for name in part.names]
    firsts = np.cumsum([0, *(len(part.names) for part in parts)])

    def place(j: int) -> tuple[_Coded, int]:
        at = int(firsts.searchsorted(j, "right")) - 1
        return parts[at], j - int(firsts[at])

    def ranks(j: int) -> Array | None:
        part, at = place(j)
        return part.ranks(at)

    is_long = codes.shape[1] * codes.size > _LONG_SEARCH
    with progress_bar("Testing pairs", 1.0, None if is_long else False) as advance:
        found = find_pairs(
            codes,
            np.concatenate([part.n_levels for part in parts]),
            data.labels.codes,
            n,
            ordered=np.concatenate([part.ordered for part in parts]),
            missing_last=np.concatenate([part.missing_last for part in parts]),
            ranks=ranks,
            weights=data.labels.weights,
            n_threads=n_threads,
            progress=lambda share: advance(share, ""),
        )

    def conditions(j: int) -> list[Condition]:
        part, at = place(j)
        return part.conditions(at, found.pooled[j])

    def line(pair: Pair) -> PairLine:
        both, unweighted = (pair.first, pair.second), None
        if (weights := data.labels.weights) is not None:
            cells: list[Array] = [*(found.pooled[j][codes[:, j]] for j in both), data.labels.codes]
            unweighted = np.zeros_like(pair.table)
            np.add.at(unweighted, tuple(each[weights > 0] for each in cells), 1)
        first, second = map(conditions, both)
        return PairLine(names[pair.first], names[pair.second], first, second, pair, unweighted)

    lines = list(map(line, found.pairs))
    n_columns = len(names) - len(getattr(data.blocks[0], "text_columns", ()))
    notes = [note for part in parts for note in part.notes]
    if found.is_model_full:
        notes.append(
            f"More than {len(found.modelled):,} columns or terms have an effect of their own. The "
            "p-values allow for that many, chosen to say the most together."
        )
    return PairList(lines, table.classes.tolist(), table.n_rows, n_columns, found.n_tests, notes)


def _check(counts: ClassCounts) -> None:
    """Refuse what would make the test of a pair invalid."""
    if counts.table.multilabel:
        raise ValueError("Testing pairs needs one class for each row. Give one label at a time.")
    if counts.table.settings.get("bins") == MDL:
        raise UsageError(
            "{bins:mdl} fits the bins to the labels, which spoils the test of a pair. "
            "Give {bins} a number."
        )
    if counts.has_sampling_weights:
        raise UsageError(
            "Testing pairs needs weights that count rows. Use whole numbers, or leave out "
            "{sample_weight}."
        )


def _coded_terms(table: CountTable, block: Block, column: int, shortlist: int) -> _Coded:
    """Code the presence of the commonest terms. The labels have no say, so the test stays valid."""
    doc_freq = table.doc_freq()
    terms = np.sort(best_first(np.minimum(doc_freq, table.weight - doc_freq), shortlist))
    present = term_conditions(table, terms, column)
    codes = (block.matrix_of(terms).to_scipy() != 0).toarray().view(np.uint8)

    def conditions(j: int, _: Offsets) -> list[Condition]:
        return [present[j].absent(), present[j]]

    where = f" of {table.settings['column']!r}" if "column" in table.settings else ""
    note = Message(
        "The shortlist holds the {n:,} commonest of the {total:,} {noun}s{where}, each taken as "
        "present or absent. Change its size with {shortlist}.",
        n=len(terms),
        total=table.n_features,
        noun=table.noun,
        where=where,
    )
    names = terms.tolist() if table.names is None else [each.name for each in present]
    neither = np.zeros(len(terms), np.bool_)
    return _Coded(codes, np.full(len(terms), 2), neither, neither, names, conditions, [note])


def _coded_columns(
    values: ValueTable, block: CategoricalBlock, weights: Array | None, n_threads: int | None
) -> _Coded:
    values = _without_labels(values)
    table = discretise(values, "level", None)
    levels, threads = table.levels, thread_count(n_threads, table.n_rows * table.n_features)
    assert levels is not None
    own = _own_codes(block, levels) if weights is None or weights.all() else None
    if own is None:
        n_levels = np.diff(levels.starts)
        slots = np.arange(len(levels.keys)) - levels.starts[levels.feature_indices]
        codes = levels.encode(block.strips(), table.n_rows, threads)
        missing_last = levels.is_missing[levels.starts[1:] - 1]
    else:
        codes, slots, span = own
        n_levels, missing_last = np.full(table.n_features, span + 1), np.ones_like(levels.is_binned)

    def conditions(j: int, pooled: Offsets) -> list[Condition]:
        column, of_level = ColumnLevels(table, j), pooled[slots[slice(*levels.starts[j : j + 2])]]
        members = (np.flatnonzero(of_level == each).tolist() for each in range(pooled.max() + 1))
        return list(map(column.pooled, members))

    @functools.cache
    def unbinned() -> Array:
        every_value = as_levels(values).levels
        assert every_value is not None
        return every_value.encode(block.strips(), table.n_rows, threads)

    def ranks(j: int) -> Array | None:
        return unbinned()[:, j] if levels.is_binned[j] else None

    names = names_at(table.names, np.arange(table.n_features)).tolist()
    notes = notes_of(Task(table, Method("chi2_categorical")))
    return _Coded(codes, n_levels, levels.is_ordered, missing_last, names, conditions, notes, ranks)


def _without_labels(values: ValueTable) -> ValueTable:
    """Return the counts as one class, so that the labels cannot choose between levels and bins."""
    cells = values.cells.added(np.zeros(values.cells.n_rows, np.int64), 1, values.n_columns)
    sizes = {Plane.PRESENCE: np.array([values.weight])}
    units = Units.plain(values.classes[:1], False, sizes, values.n_rows)
    cells = replace(cells, planes={Plane.PRESENCE: cells.planes[Plane.PRESENCE]})
    # Pairs take no other kind of weights, so there is no assumption to tell of.
    return replace(values, units=units, cells=cells, assumptions=frozenset())


def _own_codes(block: CategoricalBlock, levels: Levels) -> tuple[Array, Array, int] | None:
    """Use a matrix of a few small whole numbers, such as genotypes, without looking them up.

    Return its codes, the code of each level, and the code of the missing value.
    """
    X = block.X if isinstance(block.X, np.ndarray) else single_block(block.X)
    numbers = levels.keys.numbers[~levels.is_missing]
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "iuf" or not len(numbers):
        return None
    if levels.is_binned.any() or levels.types.excluded or not levels.is_ordered.all():
        return None
    lowest, highest = min(numbers.min(), 0), numbers.max()
    if highest - lowest >= _WIDEST_SPAN or (numbers % 1).any():
        return None
    span = int(highest - lowest) + 1
    slots = np.where(levels.is_missing, span, levels.keys.numbers - lowest).astype(np.int64)
    if X.dtype.kind != "f" and X.dtype.isnative and block.mask is None and lowest == 0:
        return X, slots, span
    codes = np.empty_like(X, np.uint8)
    for rows in steps(len(X), max(_BLOCK // X.shape[1], 64)):
        shifted = np.fmin(X[rows].astype(np.float32) - np.float32(lowest), span)  # NaN becomes span
        codes[rows] = shifted if block.mask is None else np.where(block.mask[rows], span, shifted)
    return codes, slots, span
