"""What the score test costs."""

from functools import partial

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline

import chisift
from benchmarks import data
from benchmarks.tables import faster, headline, within
from benchmarks.timing import race

_N_REAL, _RATE = 10, 0.05


def rows():
    texts, labels = data.corpus("20news")
    ours = chisift.TextSelector(k=1000, combine="forward")
    theirs = make_pipeline(CountVectorizer(), SelectKBest(chi2, k=1000))
    times, _ = race(*(partial(each.fit, texts, labels) for each in (ours, theirs)))
    row = faster("`forward`, 1,000 terms of 20 Newsgroups", times[0], "scikit-learn", times[1], 2)
    yield headline("The same choice by `forward`, `fit` only", row)

    X, (y,), population = data.two_populations(_N_REAL, 1)
    for method in ("chi2_trend", "chi2_docs", "chi2_categorical"):
        fit = chisift.Selector(method, alpha=_RATE).fit
        times, _ = race(partial(fit, X, y, given=population), partial(fit, X, y))
        work = f"`{method}` with `given` and `alpha`, 2,000 × 10,000"
        yield within(work, times[0], "no `given`", times[1], 5)
        times, _ = race(*(partial(_pvalues, X, y, method, given) for given in (population, None)))
        yield within("the same, scores and p-values only", times[0], "no `given`", times[1], 5)


def _pvalues(X, y, method, given):
    return chisift.score(X, y, method, given=given).pvalue
