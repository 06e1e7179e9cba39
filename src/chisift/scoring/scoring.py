"""Answering a request from a table."""

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.counting.table import Table, names_at
from chisift.errors import warn
from chisift.inputs.labelling import Labelling
from chisift.inputs.matrices import Compressed
from chisift.results.scores import Scores, Test
from chisift.scoring.categorical import LevelTables
from chisift.scoring.combining import average, maximum
from chisift.scoring.registry import Counted
from chisift.scoring.request import Request
from chisift.scoring.tally import Tally
from chisift.scoring.turns import cover, round_robin

#: A column with more levels than this share of at least so many rows looks like an identifier.
_IDENTIFIER_SHARE, _IDENTIFIER_ROWS = 0.5, 20


def score_table(
    table: Table, request: Request, rows: tuple[Compressed, Labelling] | None = None
) -> Scores:
    """Score every feature. ``rows`` is the data itself, for the requests that need it."""
    request.check_against(table)
    measure, combine, eligible = (
        request.measure,
        request.combine_for(table),
        request.eligible(table),
    )
    tally = Tally.of(table, measure.counts, request.yates, request.n_threads)
    occurs, test, turns = tally.totals > 0, None, None
    if table.levels is not None:
        score, test, occurs = _score_levels(table, tally, request, combine)
    elif measure.counts is Counted.TOTALS:
        score = measure.formula(tally)
    elif measure.counts is Counted.ROWS:
        assert rows is not None
        if rows[1].weights is not None:
            raise ValueError("sample_weight has no meaning for term_strength. Leave it out.")
        score = measure.formula(rows[0], request.related, request.random_state, request.n_threads)
    elif combine in ("round_robin", "cover"):
        closed = np.zeros(table.n_features, np.bool_) if eligible is None else ~eligible
        if combine == "cover":
            assert rows is not None
            turns, values = cover(tally, measure.formula, closed, *rows, request.k)
        else:
            turns, values = round_robin(tally, measure.formula, closed)
        score = np.zeros(table.n_features)
        score[turns] = values
    elif combine == "avg":
        score = average(tally, measure.formula)
    elif combine == "joint" and measure.joint is not None:
        score = measure.joint(tally)
        test = Test(max(len(tally.classes) - 1, 0), least_expected(tally, joint=True))
    else:
        score = maximum(tally, measure.formula, measure.is_signed)
        test = Test(1, least_expected(tally, joint=False), _tries(table, tally))
    test = test if measure.is_test else None
    found = (score, table.names, occurs, eligible, test, turns)
    return Scores(measure.name, combine, *found, request.n_threads)


def warn_of_one_class(table: Table, request: Request) -> None:
    """Warn if there is nothing to tell apart."""
    has_one_class = table.labelled and not table.multilabel and np.count_nonzero(table.sizes) == 1
    if request.measure.needs_labels and has_one_class:
        warn("y has only one class, so no feature tells classes apart: all score 0, with p = 1.")


def least_expected(tally: Tally, joint: bool) -> Floats:
    """Return the smallest expected count in any of each feature's tables."""
    if not len(tally.classes):
        return np.zeros(len(tally.totals))
    sizes = tally.sizes[tally.classes]
    share: float = (sizes.min() if joint else min(sizes.min(), tally.n - sizes.max())) / tally.n
    if tally.counts is Counted.SUMS:
        return tally.totals * share
    return np.minimum(tally.totals, tally.n - tally.totals) * share


def _tries(table: Table, tally: Tally) -> int:
    """Return how many tests ``max`` chooses among; two classes make one test."""
    n_classes = max(len(tally.classes), 1)
    return 1 if n_classes == 2 and not table.multilabel else n_classes


def _score_levels(
    table: Table, tally: Tally, request: Request, combine: str | None
) -> tuple[Floats, Test | None, Flags]:
    assert table.levels is not None
    formula, missing = request.measure.formula, request.setting("missing", table)
    tables = LevelTables(tally, table.levels, table.n_features, missing)
    _warn_of_identifiers(table, tables.n_levels)
    if combine == "joint":
        whole = tables.joint()
        return formula(whole), Test(whole.df, whole.least_expected), whole.df > 0
    score, least = np.zeros(table.n_features), np.full(table.n_features, np.inf)
    for c, each in tables.against_the_rest():
        least = np.minimum(least, each.least_expected)
        if combine == "max":
            score = np.maximum(score, formula(each))
        else:
            score += formula(each) * (tally.rows[c] / tally.rows.sum())
    df = np.maximum(tables.n_levels - 1, 0)
    return score, Test(df, least, _tries(table, tally)) if combine == "max" else None, df > 0


def _warn_of_identifiers(table: Table, n_levels: Array) -> None:
    suspects = np.flatnonzero(n_levels > _IDENTIFIER_SHARE * table.n_rows)
    if len(suspects) and table.n_rows >= _IDENTIFIER_ROWS:
        names = ", ".join(map(repr, names_at(table.names, suspects[:5]).tolist()))
        warn(
            f"Column {names}{' and others' if len(suspects) > 5 else ''}: a new level in most "
            "rows, like an identifier. Such a column scores high and predicts nothing; drop it."
        )
