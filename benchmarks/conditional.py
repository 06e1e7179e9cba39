"""What the score test costs, and what ``given`` does for false discoveries."""

from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline

import chisift
from benchmarks import data
from benchmarks.tables import faster, judged, within
from benchmarks.timing import race

_N_REAL, _RATE, _SIMULATIONS = 10, 0.05, 300


def rows():
    texts, labels = data.corpus("20news")
    ours = chisift.TextSelector(k=1000, combine="forward")
    theirs = make_pipeline(CountVectorizer(), SelectKBest(chi2, k=1000))
    times, _ = race(*(partial(each.fit, texts, labels) for each in (ours, theirs)))
    yield faster("`forward`, 1,000 terms of 20 Newsgroups", times[0], "scikit-learn", times[1], 2)

    X, (y,), population = data.two_populations(_N_REAL, 1)
    for method in ("chi2_trend", "chi2_docs", "chi2_categorical"):
        fit = chisift.Selector(method, alpha=_RATE).fit
        times, _ = race(partial(fit, X, y, given=population), partial(fit, X, y))
        work = f"`{method}` with `given` and `alpha`, 2,000 × 10,000"
        yield within(work, times[0], "no `given`", times[1], 5)
    yield from discoveries()


def discoveries():
    """The rule aims at exactly its rate, so the estimate is allowed two standard errors."""
    X, diseases, population = data.two_populations(_N_REAL, _SIMULATIONS)

    def kept(y, given):
        support = chisift.Selector("chi2_trend", alpha=_RATE).fit(X, y, given=given).get_support()
        return support[:_N_REAL].sum(), support[_N_REAL:].sum()

    real, false = np.transpose([kept(y, population) for y in diseases])
    shares = false / np.maximum(real + false, 1)
    rate, error = shares.mean(), shares.std() / _SIMULATIONS**0.5
    yield judged(
        f"False features kept, mean of {_SIMULATIONS} diseases",
        f"{false.mean():.2f}, with {real.mean():.1f} real",
        f"no `given`: {np.mean([kept(y, None)[1] for y in diseases[:10]]):,.0f} (mean of 10)",
        f"false-discovery rate {rate:.3f} ± {error:.3f}",
        str(_RATE),
        rate <= _RATE + 2 * error,
    )
