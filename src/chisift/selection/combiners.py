"""The ways to combine classes that take one feature at a time.

`cover` and `forward` are imported when they are used, which spares every other call the time.
"""

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, offsets_of
from chisift.kernels.runtime.resources import run, thread_count
from chisift.kernels.turns import take_turns
from chisift.stats.crosstab import Crosstab, Formula
from chisift.stats.ranking import Ranking, best_first
from chisift.stats.registry import TWO_BY_TWO, Counted, combiner
from chisift.stats.task import Task


@combiner(
    "forward",
    reads=(*TWO_BY_TWO, Counted.LEVELS, Counted.VALUES),
    needs_rows=True,
    gives_order=True,
    takes_given=True,
)
def forward(task: Task) -> Ranking:
    """Each feature is tested given those already chosen."""
    from chisift.selection.forward import forward_ranking

    return forward_ranking(task)


@combiner("round_robin", gives_order=True)
def in_turn(task: Task) -> Ranking:
    """Each class in turn takes the best feature left that marks it."""
    return _continued(task, np.empty(0, np.int64), np.empty(0))


@combiner("cover", needs_rows=True, gives_order=True)
def covering(task: Task) -> Ranking:
    """As round_robin, but a class's rows that hold its pick then count half as much."""
    from chisift.selection.cover import cover

    rows, formula = task.data, task.measure.formula
    is_of_presence = task.crosstab.counts is Counted.DOC_FREQ
    values = rows.blocks[0].occurrences if is_of_presence else rows.values
    found = cover(task.crosstab, formula, _closed(task), values, rows.labels, task.k)
    return _continued(task, *found)


def _closed(task: Task) -> Flags:
    eligible = task.eligible
    return np.zeros(task.table.n_features, np.bool_) if eligible is None else ~eligible


def _continued(task: Task, picks: Array, scores: Floats) -> Ranking:
    """Follow some picks with as many plain turns as are wanted."""
    closed, score = _closed(task), np.zeros(task.table.n_features)
    closed[picks], score[picks] = True, scores
    wanted = (len(score) if task.n_ranked is None else task.n_ranked) - len(picks)
    rest, scores = _round_robin(task.crosstab, task.measure.formula, closed, wanted)
    score[rest] = scores
    return Ranking(score, order=np.append(picks, rest))


def _round_robin(
    crosstab: Crosstab, formula: Formula, closed: Flags, k: int
) -> tuple[Array, Floats]:
    """Return up to ``k`` features that are not ``closed``, in the order taken, and their scores."""

    def queue(c: int) -> tuple[Codes, Floats]:
        features = crosstab.features[crosstab.cells_of(c)]
        values = crosstab.tables_of(crosstab.cells_of(c)).marking(formula)
        open_cells = np.flatnonzero((values > -np.inf) & ~closed[features])
        order = open_cells[best_first(values[open_cells], k, features[open_cells])]
        return features[order], values[order]

    if not len(crosstab.classes) or k <= 0:
        return np.empty(0, np.int64), np.empty(0)
    threads = thread_count(crosstab.n_threads, 20 * len(crosstab.values))
    queues = run(queue, crosstab.classes.tolist(), threads)
    features, values = (np.concatenate(parts) for parts in zip(*queues, strict=True))
    starts = offsets_of(np.array([len(queued) for queued, _ in queues]))
    picks = np.empty(len(closed), np.int64)
    n_picks = min(k, take_turns(starts[:-1].copy(), starts[1:].copy(), features, closed, picks))
    return features[picks[:n_picks]].astype(np.int64), values[picks[:n_picks]]
