"""The measures of a term against a class."""

import math

import numpy as np

from chisift.arrays import Floats
from chisift.stats.crosstab import Crosstab, TwoByTwo
from chisift.stats.measures.combining import fit, summed
from chisift.stats.registry import Counted, measure
from chisift.stats.task import Task

SUMS, DOC_FREQ, TOKENS = Counted.SUMS, Counted.DOC_FREQ, Counted.TOKENS
_LEAST_RATE = 0.0005


def _joint_pearson(crosstab: Crosstab) -> Floats:
    """Pearson's statistic on the 2 × K table: the second row adds in proportion to the first."""
    lacking = crosstab.n - crosstab.totals
    scale = np.divide(
        crosstab.n, lacking, out=np.zeros_like(lacking), where=lacking > 2e-15 * crosstab.n
    )
    return fit(crosstab) * scale


def _g2_of_class(table: TwoByTwo) -> Floats:
    """The class's column of G². As O / E = 1 ± Δ / (row · column), nothing large cancels."""
    excess = table.delta / (table.a + table.c)
    return 2 * (
        o_log_ratio(table.a, excess / (table.a + table.b))
        + o_log_ratio(table.c, -excess / (table.c + table.d))
    )


def o_log_ratio(observed: Floats, excess: Floats) -> Floats:
    """Return O · ln(1 + excess), which is 0 where O is 0 and the excess is -1."""
    return observed * np.log1p(np.maximum(excess, 2.0**-53 - 1))


def _joint_g2(crosstab: Crosstab) -> Floats:
    return summed(crosstab, _g2_of_class)


def _joint_info_gain(crosstab: Crosstab) -> Floats:
    return _joint_g2(crosstab) / (2 * math.log(2) * crosstab.n)


@measure("chi2", counts=SUMS, combine="joint", joint=fit, is_test=True)
def chi2(table: TwoByTwo) -> Floats:
    """scikit-learn's statistic, Σ (O - E)² / E on summed values, for the class and the rest."""
    return table.delta * (table.delta / table.m)


_PEARSON = {"combine": "max", "joint": _joint_pearson, "is_test": True, "has_yates": True}


@measure("chi2_tokens", counts=TOKENS, **_PEARSON)
@measure("chi2_docs", counts=DOC_FREQ, **_PEARSON)
def pearson(table: TwoByTwo) -> Floats:
    """Pearson's statistic on the 2×2 table: N Δ² / M."""
    delta = np.maximum(np.abs(table.delta) - table.n / 2, 0) if table.yates else table.delta
    return table.n * delta**2 / table.m


@measure("chi2_tf", counts=Counted.DOC_AND_TERM_FREQ, combine="max")
def chi2_tf(table: TwoByTwo) -> Floats:
    """``chi2_docs`` × log₂(1 + the mean count in the class's documents that have the term)."""
    factor: Floats = np.log2(1 + np.where(table.a > 0, table.occurrences / table.a, 1))
    return pearson(table) * factor


@measure("g2_tokens", counts=TOKENS, combine="max", joint=_joint_g2, is_test=True)
@measure("g2", counts=DOC_FREQ, combine="max", joint=_joint_g2, is_test=True)
def g2(table: TwoByTwo) -> Floats:
    """Dunning's log-likelihood ratio: 2 Σ O ln(O / E)."""
    return np.maximum(_g2_of_class(table) + _g2_of_class(table.flipped), 0)


@measure("info_gain", counts=DOC_FREQ, combine="joint", joint=_joint_info_gain)
def info_gain(table: TwoByTwo) -> Floats:
    """H(class) - H(class given presence) in bits, which is G² / (2N ln 2)."""
    return g2(table) / (2 * math.log(2) * table.n)


@measure("pmi", counts=DOC_FREQ, combine="max", is_signed=True)
def pmi(table: TwoByTwo) -> Floats:
    """Pointwise mutual information in bits. Its -∞ at A = 0 leaves the class out."""
    return np.log2(table.a * table.n / ((table.a + table.b) * (table.a + table.c)))


@measure("bns", counts=DOC_FREQ, combine="max")
def bns(table: TwoByTwo) -> Floats:
    """Forman's bi-normal separation: |Φ⁻¹(rate in the class) - Φ⁻¹(rate outside it)|."""
    from scipy.special import ndtri

    def quantile(rate: Floats) -> Floats:
        clipped = np.full_like(rate, ndtri(_LEAST_RATE))  # as most are, in text
        return ndtri(np.minimum(rate, 1 - _LEAST_RATE), out=clipped, where=rate > _LEAST_RATE)

    return np.abs(quantile(table.a / (table.a + table.c)) - quantile(table.b / (table.b + table.d)))


@measure("odds_ratio", counts=DOC_FREQ, combine="max", is_signed=True)
def odds_ratio(table: TwoByTwo) -> Floats:
    """log₂(AD / BC), after adding a half to each cell."""
    return np.log2((table.a + 0.5) * (table.d + 0.5) / ((table.b + 0.5) * (table.c + 0.5)))


@measure("ngl", counts=DOC_FREQ, combine="max", is_signed=True)
def ngl(table: TwoByTwo) -> Floats:
    """Ng, Goh and Low's coefficient, the signed root of ``chi2_docs``: Δ √(N / M)."""
    return table.delta * np.sqrt(table.n / table.m)


@measure("gss", counts=DOC_FREQ, combine="max", is_signed=True)
def gss(table: TwoByTwo) -> Floats:
    """Galavotti, Sebastiani and Simi's coefficient: Δ / N²."""
    return table.delta / table.n**2


@measure("doc_freq", counts=Counted.TOTALS)
def doc_freq(task: Task) -> Floats:
    """The number of documents that have the term."""
    return task.crosstab.totals
