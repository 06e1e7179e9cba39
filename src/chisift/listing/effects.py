"""Which way a feature points, and how strongly."""

import math

import numpy as np

from chisift.arrays import Array, Floats
from chisift.scoring.crosstab import TwoByTwo

EFFECTS = ("in_rate", "out_rate", "log_ratio", "log_ratio_low", "log_ratio_high")
#: The normal quantile of a 95% interval.
_Z = 1.959963984540054


def log_ratios(a: Floats, b: Floats, c: Floats, d: Floats) -> tuple[Floats, Floats, Floats]:
    """Return log₂ of the rate in the class over that outside it, and Katz's 95% interval.

    >>> np.round(log_ratios(*np.array([[60.0], [10], [140], [790]])), 7).ravel()
    array([4.5849625, 3.6453691, 5.5245559])
    """
    a, b, c, d = (cell + 0.5 * ((a == 0) | (b == 0)) for cell in (a, b, c, d))
    ratio = np.log2(a / (a + c) * (b + d) / b)
    margin = _Z * np.sqrt(c / (a * (a + c)) + d / (b * (b + d))) / math.log(2)
    return ratio, ratio - margin, ratio + margin


def effects(tables: TwoByTwo) -> dict[str, Array]:
    """Return the columns of ``details`` that each table gives by itself."""
    a, b, c, d = tables.a, tables.b, tables.c, tables.d
    with np.errstate(invalid="ignore"):
        rates = (a / (a + c), b / (b + d))
    is_defined = (a + b > 0) & (a + c > 0) & (b + d > 0)
    ratios = (np.where(is_defined, each, np.nan) for each in log_ratios(a, b, c, d))
    return dict(zip(EFFECTS, (*rates, *ratios), strict=True))


def segments(tables: TwoByTwo) -> dict[str, Array]:
    """Return what an analyst reads of a level: its rows, rates, lift and weight of evidence.

    ``rest_rate`` is the class's rate in the other levels. Where a level lacks the class or the
    rest, a half is added to both of its counts for the weight of evidence.
    """
    a, b, size, rest = tables.a, tables.b, tables.a + tables.c, tables.b + tables.d
    half = 0.5 * ((a == 0) | (b == 0))
    with np.errstate(divide="ignore", invalid="ignore"):
        rate, woe = a / (a + b), np.log((a + half) * rest / ((b + half) * size))
        rates = {"class_rate": rate, "rest_rate": tables.c / (tables.c + tables.d)}
        return {"rows": a + b, **rates, "lift": rate * (size + rest) / size, "woe": woe}
