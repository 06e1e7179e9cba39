"""What the score test costs, and what ``given`` does for false discoveries."""

from functools import partial

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline

import chisift
from benchmarks import data
from benchmarks.tables import faster, judged, within
from benchmarks.timing import race

_N_REAL, _RATE, _SIMULATIONS = 10, 0.05, 20


def rows():
    texts, labels = data.corpus("20news")
    ours = chisift.TextSelector(k=1000, combine="forward")
    theirs = make_pipeline(CountVectorizer(), SelectKBest(chi2, k=1000))
    times, _ = race(*(partial(each.fit, texts, labels) for each in (ours, theirs)))
    yield faster("`forward`, 1,000 terms of 20 Newsgroups", times[0], "scikit-learn", times[1], 2)

    X, y, population = data.two_populations(n_real=_N_REAL)
    for method in ("chi2_trend", "chi2_docs", "chi2_categorical"):
        fit = chisift.Selector(method, alpha=_RATE).fit
        times, _ = race(partial(fit, X, y, given=population), partial(fit, X, y))
        work = f"`{method}` with `given` and `alpha`, 2,000 × 10,000"
        yield within(work, times[0], "no `given`", times[1], 5)
    yield from discoveries()


def discoveries():
    plain, given = [], []
    for seed in range(_SIMULATIONS):
        X, y, population = data.two_populations(n_real=_N_REAL, seed=seed)
        for found, covariate in ((plain, None), (given, population)):
            kept = chisift.Selector("chi2_trend", alpha=_RATE).fit(X, y, given=covariate)
            is_kept = kept.get_support()
            found.append((is_kept[:_N_REAL].sum(), is_kept[_N_REAL:].sum()))
    rate = sum(false / max(real + false, 1) for real, false in given) / _SIMULATIONS
    ours, theirs = (
        "{:,.1f} real, {:,.1f} false".format(
            *(sum(each) / _SIMULATIONS for each in zip(*found, strict=True))
        )
        for found in (given, plain)
    )
    work = f"Features kept, mean of {_SIMULATIONS} simulations"
    result = f"false-discovery rate {rate:.3f}"
    yield judged(work, ours, f"no `given`: {theirs}", result, f"at most {_RATE}", rate <= _RATE)
