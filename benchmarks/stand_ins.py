"""Whether `pairs` tells stand-ins for a third column from columns that do interact.

In each design the label depends on ``cause`` alone. ``a``, ``b`` and any further columns are
imperfect copies of it, and ``c`` and ``d`` are independent flags, whose interaction is planted to
measure power. Beside each count is that of the pair's own table, which sees no other column.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

import chisift

ALPHA, RUNS, MOST_FALSE, PLANTED = 0.05, 100, 10, 0.35
_ROWS = 10_000


@dataclass
class Design:
    columns: dict
    #: What the cause adds to the log odds of the last class.
    effect: np.ndarray
    #: The log odds of the other classes.
    others: tuple = (2,)
    #: Whether like rows are joined under a weight, and whether the flags are written as words.
    is_weighted: bool = False
    as_text: bool = False


def _flags(random, share, n_more=8, **options):
    """The further flags run from 0.2% of the rows to half, and are commoner with the cause."""
    cause = random.random(_ROWS) < share
    more = [(p, 3 * p / (1 + 2 * p)) for p in np.geomspace(0.002, 0.5, n_more)]
    rates = [(share / 30, 0.6)] * 2 + more
    names = ["a", "b", *(f"more{j}" for j in range(n_more))]
    copies = (random.random(_ROWS) < np.where(cause, high, low) for low, high in rates)
    return Design({"cause": cause, **dict(zip(names, copies, strict=True))}, 3.0 * cause, **options)


def _copies(random, cause, n_levels):
    is_copied = random.random((2, _ROWS)) < 0.6
    a, b = np.where(is_copied, cause, random.integers(0, n_levels, (2, _ROWS)))
    return {"cause": cause, "a": a, "b": b}


def _levels(random):
    shares = 1 / np.arange(1, 201)
    cause = random.choice(200, _ROWS, p=shares / shares.sum())
    columns = {
        name: np.char.add("L", x.astype(str)) for name, x in _copies(random, cause, 8).items()
    }
    return Design(columns, random.uniform(0, 4, 200)[cause])


def _measurements(random):
    """The effect is steepest inside the outer bins."""
    cause, a, b = random.normal(size=_ROWS) + random.normal(size=(3, _ROWS)) * [[0], [0.7], [0.7]]
    return Design({"cause": np.exp(cause), "a": a, "b": b}, 1.5 * cause**2)


def _step(random):
    """The effect begins inside a bin, and the stand-ins are tests for its presence."""
    cause = random.normal(size=_ROWS)
    a, b = random.random((2, _ROWS)) < np.where(cause > 0.65, 0.6, 0.01)
    return Design({"cause": cause, "a": a, "b": b}, 3.0 * (cause > 0.65))


def _gaps(random):
    design = _flags(random, 0.3)
    for name in "ab":
        is_missing = random.random(_ROWS) < np.where(design.columns["cause"], 0.3, 0.05)
        design.columns[name] = np.where(is_missing, np.nan, design.columns[name])
    return design


def _genotypes(random):
    """A variant, two in linkage with it, and 150 others with frequencies from 1% to 50%."""
    alleles = random.random((2, _ROWS)) < 0.2
    a, b = ((random.random((2, _ROWS)) < np.where(alleles, 0.7, 0.02)).sum(axis=0) for _ in "ab")
    others = {
        f"v{j}": random.binomial(2, p, _ROWS) for j, p in enumerate(np.geomspace(0.01, 0.5, 150))
    }
    cause = alleles.sum(axis=0)
    return Design({"cause": cause, "a": a, "b": b, **others}, 3.0 * (cause > 0))


DESIGNS = {
    "A cause in 2% of the rows": lambda r: _flags(r, 0.02),
    "A cause in 10% of the rows": lambda r: _flags(r, 0.1),
    "A cause in half the rows": lambda r: _flags(r, 0.5),
    "A class of 3%": lambda r: _flags(r, 0.1, others=(4.5,)),
    "3 classes": lambda r: _flags(r, 0.3, others=(1, 1.5)),
    "10 classes": lambda r: _flags(r, 0.3, others=(0,) * 9),
    "A cause of 200 levels": _levels,
    "Measurements": _measurements,
    "A step in a measurement": _step,
    "Missing values": _gaps,
    "Weights": lambda r: _flags(r, 0.3, is_weighted=True),
    "150 stand-ins, as words": lambda r: _flags(r, 0.3, n_more=150, as_text=True),
    "150 genotypes": _genotypes,
}


def _run(random, make, interaction, pair):
    """Return the best pair if it is a finding, and whether ``pair`` is one by its own table."""
    design, (c, d) = make(random), random.random((2, _ROWS)) < 0.5
    odds = np.column_stack(
        [np.tile(design.others, (_ROWS, 1)), design.effect + interaction * (c ^ d)]
    )
    frame = pd.DataFrame(design.columns | {"c": c, "d": d})
    y, weights = (odds + random.gumbel(size=odds.shape)).argmax(axis=1), None
    if design.is_weighted:
        frame = frame.assign(y=y).value_counts().reset_index()
        y, weights = frame.pop("y"), frame.pop("count")
    X = frame
    if design.as_text:
        words = np.array([f"word_{name}" for name in frame])
        X = [" ".join(words[row]) for row in frame.to_numpy()]
    found = chisift.pairs(X, y, 1, sample_weight=weights)
    best, alone = found.to_dicts()[0], chisift.pairs(frame[list(pair)], y, sample_weight=weights)
    names = {best[side].removeprefix("word_") for side in ("first", "second")}
    level = math.log10(ALPHA)
    return names if best["log10_q"] < level else None, alone["log10_p"][0] < level - math.log10(
        found.n_tests
    )


def findings(name, interaction, n_runs=RUNS):
    """Count the runs that find any pair, or else the planted one; and those by a table alone."""
    random, pair = np.random.default_rng(0), "cd" if interaction else "ab"
    runs = [_run(random, DESIGNS[name], interaction, pair) for _ in range(n_runs)]
    n_found = sum(best == set(pair) if interaction else best is not None for best, _ in runs)
    return n_found, sum(alone for _, alone in runs)


def rows():
    for name in DESIGNS:
        false, true = findings(name, 0), findings(name, PLANTED)
        assert false[0] <= MOST_FALSE, (name, false)
        cells = {"Any false finding": false, "The planted pair comes first": true}
        yield {"Design": name} | {title: "{} ({})".format(*each) for title, each in cells.items()}
