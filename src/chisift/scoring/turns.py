"""Choosing by turns: each class adds the feature that marks it best."""

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, offsets_of
from chisift.inputs.labelling import Labelling
from chisift.inputs.matrices import Compressed
from chisift.kernels.turns import add_placed_rows, rows_holding, take_turns
from chisift.runtime.resources import run, thread_count
from chisift.scoring.evidence import Evidence
from chisift.scoring.ranking import Combined, best_first
from chisift.scoring.registry import Counted, combiner
from chisift.scoring.tally import Formula, Tally, TwoByTwo


@combiner("round_robin", gives_order=True)
def in_turn(evidence: Evidence) -> Combined:
    """Each class in turn takes the best feature left that marks it."""
    return _taken(
        evidence, *round_robin(evidence.tally, evidence.measure.formula, _closed(evidence))
    )


@combiner("cover", needs_rows=True, gives_order=True)
def covering(evidence: Evidence) -> Combined:
    """As round_robin, but a class's rows that hold its pick then count half as much."""
    rows, formula = evidence.rows, evidence.measure.formula
    found = cover(
        evidence.tally, formula, _closed(evidence), rows.by_row, rows.labelling, evidence.k
    )
    return _taken(evidence, *found)


def _closed(evidence: Evidence) -> Flags:
    eligible = evidence.eligible
    return np.zeros(evidence.table.n_features, np.bool_) if eligible is None else ~eligible


def _taken(evidence: Evidence, order: Array, scores: Floats) -> Combined:
    score = np.zeros(evidence.table.n_features)
    score[order] = scores
    return Combined(score, order=order)


def round_robin(tally: Tally, formula: Formula, closed: Flags) -> tuple[Array, Floats]:
    """Return the features that are not ``closed`` in the order taken, and their scores then."""

    def queue(c: int) -> tuple[Codes, Floats]:
        features = tally.features[tally.cells_of(c)]
        values = marking(tally.tables_of(tally.cells_of(c)), formula)
        open_cells = np.flatnonzero((values > -np.inf) & ~closed[features])
        order = open_cells[best_first(values[open_cells], columns=features[open_cells])]
        return features[order], values[order]

    if not len(tally.classes):
        return np.empty(0, np.int64), np.empty(0)
    threads = thread_count(tally.n_threads, 20 * len(tally.values))
    queues = run(queue, tally.classes.tolist(), threads)
    features, values = (np.concatenate(parts) for parts in zip(*queues, strict=True))
    starts = offsets_of(np.array([len(queued) for queued, _ in queues]))
    picks = np.empty(len(closed), np.int64)
    n_picks = take_turns(starts[:-1].copy(), starts[1:].copy(), features, closed.copy(), picks)
    return features[picks[:n_picks]].astype(np.int64), values[picks[:n_picks]]


def marking(tables: TwoByTwo, formula: Formula) -> Floats:
    """Return a formula's values where the term marks the class, and -∞ elsewhere."""
    return np.where(tables.marks, tables.evaluate(formula), -np.inf)


def cover(
    tally: Tally, formula: Formula, closed: Flags, rows: Compressed, labelling: Labelling, k: int
) -> tuple[Array, Floats]:
    """Return what `round_robin` does, with the discounts applied for the first ``k`` picks."""
    closed, picks, scores = closed.copy(), list[int](), list[float]()
    places = np.zeros(len(closed), np.uint32)
    waiting = [_Class(tally, c, rows, labelling, places) for c in tally.classes]
    while waiting and len(picks) < k:
        for each in list(waiting):
            choice = each.choose(formula, closed) if len(picks) < k else None
            if choice is None:
                waiting.remove(each)
                continue
            closed[choice[0]] = True
            picks.append(choice[0])
            scores.append(choice[1])
            each.discount(choice[0])
    rest, rest_scores = round_robin(tally, formula, closed)
    return np.append(np.array(picks, np.int64), rest), np.append(scores, rest_scores)


class _Class:
    """One class's view during ``cover``: its own rows lose weight, and the rest do not."""

    def __init__(
        self, tally: Tally, c: int, matrix: Compressed, labelling: Labelling, places: Codes
    ) -> None:
        cells, (starts, rows) = tally.cells_of(c), labelling.grouped
        order = np.argsort(tally.features[cells])
        self._tally, self._matrix, self._places = tally, matrix, places
        self._features = tally.features[cells][order].astype(np.intp)
        self._inside = np.stack([tally.values[cells][order], tally.occurrences[cells][order]])
        #: Of presence and sums, the one that the measure reads.
        self._values = self._inside[0 if tally.counts.wanted.presence else 1]
        self._outside = tally.totals[self._features] - self._values
        self._size = self._size_when_counted = tally.sizes[c]
        self._rest = tally.n - tally.sizes[c]
        self._rows = rows[starts[c] : starts[c + 1]]
        whole = labelling.weights
        self._weights = np.ones(len(self._rows)) if whole is None else whole[self._rows]

    def choose(self, formula: Formula, closed: Flags) -> tuple[int, float] | None:
        """Return the best open feature that marks the class, and its score."""
        values, occurrences, size = self._values, self._inside[1], self._size
        sizes = np.full(len(values), size)
        tables = self._tally.tables(
            values, values + self._outside, sizes, occurrences, size + self._rest
        )
        scores = marking(tables, formula)
        scores[closed[self._features]] = -np.inf
        if scores.max(initial=-np.inf) == -np.inf:
            return None
        best = scores.argmax()
        return int(self._features[best]), float(scores[best])

    def discount(self, feature: int) -> None:
        """Halve the weight of the class's rows that hold the feature."""
        matrix, holds = self._matrix, np.empty(len(self._rows), np.bool_)
        rows_holding(matrix.indptr, matrix.indices, matrix.data, self._rows, feature, holds)
        self._weights[holds] /= 2
        self._add(holds, sign=-1)
        if self._size < self._size_when_counted / 1024:  # rounding in the subtractions would show
            self._inside[:], self._size = 0.0, 0.0
            self._add(slice(None), sign=1)
            self._size_when_counted = self._size

    def _add(self, which: Flags | slice, sign: int) -> None:
        matrix, counts, n_features = self._matrix, self._tally.counts, len(self._features)
        rows, weights = self._rows[which], sign * self._weights[which]
        self._places[self._features] = np.arange(n_features, dtype=np.uint32)
        stamps, (presence, sums) = np.zeros(n_features, np.uint32), self._inside
        entries = (matrix.indptr, matrix.indices, matrix.data)
        tokens = add_placed_rows(*entries, rows, weights, self._places, stamps, sums, presence)
        self._size += tokens if counts is Counted.TOKENS else weights.sum()
