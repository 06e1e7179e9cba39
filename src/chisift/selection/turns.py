"""``round_robin``: the classes take turns to add the term that marks them best."""

import numpy as np

from chisift.arrays import Array, Codes, Flags, Floats, offsets_of
from chisift.kernels.turns import take_turns
from chisift.measures.tally import Formula, Tally, TwoByTwo
from chisift.runtime.threads import run, thread_count
from chisift.selection.ranking import best_first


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
