"""A result answers the same from any thread, and never from an X that has changed since."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import chisift

random = np.random.default_rng(0)
N = 3000
Y = random.integers(0, 3, N)
X = random.poisson(0.5 + 0.2 * Y[:, None] * (np.arange(40) == 0), (N, 40)).astype(float)
TEXTS = [" ".join(f"w{j}" for j in random.zipf(1.3, 60)) for _ in Y]
SHARES, AGE = random.random(N) + 0.5, random.normal(size=N)
FRAME = pd.DataFrame({"body": TEXTS, "age": AGE, "plan": X[:, 0] > 0})

#: How to make something, and what to read of it.
READINGS = {
    "lists of text": (lambda: chisift.count_text(TEXTS, Y), lambda c: c.top(2, "chi2")["log10_p"]),
    "a sum": (lambda: chisift.count(X, Y) + chisift.count(X, Y), lambda c: c.score().pvalue),
    "scores": (lambda: chisift.score(sparse.csr_array(X), Y, "chi2_tokens"), lambda s: s.pvalue),
    "a covariate": (lambda: chisift.score(X, Y, given=AGE), lambda s: s.pvalue),
    "a selector": (lambda: chisift.Selector(k=2).fit(X, Y), lambda s: s.pvalues_),
    "its terms": (lambda: chisift.TextSelector("chi2", 5).fit(TEXTS, Y), lambda s: s.pvalues_),
    "stems": (
        lambda: chisift.TextSelector(k=50, stem="english").fit(TEXTS, Y),
        lambda s: np.vstack([s.transform(part).toarray() for part in (TEXTS[:3], TEXTS)]),
    ),
    "a table": (
        lambda: chisift.TableSelector(k=20, text="body").fit(FRAME, Y),
        lambda s: s.transform(FRAME).toarray(),
    ),
}


@pytest.mark.parametrize("name", READINGS)
def test_threads_may_read_one_result_together(name):
    make, read = READINGS[name]
    expected, shared, gate = read(make()), make(), threading.Barrier(4)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: (gate.wait(), read(shared))[1], range(4)))
    for each in [*found, read(shared)]:
        assert_allclose(each, expected)


@pytest.mark.parametrize("change", [np.fliplr, np.flipud, lambda X: X * (X > 1)])
@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda X: chisift.score(X, Y, "chi2", sample_weight=SHARES), lambda s: s.pvalue),
        (lambda X: chisift.score(X, Y, "chi2_trend", sample_weight=SHARES), lambda s: s.pvalue),
        (lambda X: chisift.score(X, Y, "chi2_docs", given=AGE), lambda s: s.pvalue),
        (lambda X: chisift.score(X, Y, "chi2_trend", given=AGE), repr),
        (lambda X: chisift.count(X, Y, given=AGE), lambda c: c.score()),
        (lambda X: chisift.count(X, Y, given=AGE, categorical=True), lambda c: c.top()),
        (lambda X: chisift.score(X, Y, "chi2_docs", "forward", k=2), lambda s: s.report("x.html")),
    ],
)
def test_a_changed_x_is_refused(make, read, change, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = make(own := X.copy())
    own[:] = change(own).copy()
    with pytest.raises(ValueError, match="X was changed"):
        read(result)


def test_a_trend_holds_on_to_no_rows():
    scores = chisift.score(own := X.copy(), Y, "chi2_trend")
    own[:] = 0
    assert repr(scores) == repr(chisift.score(X, Y, "chi2_trend"))


@pytest.mark.parametrize("weights", [None, SHARES])
def test_a_selector_pickles_without_its_pvalues_once_x_has_changed(weights):
    selector = chisift.Selector("chi2", k=2).fit(own := X.copy(), Y, weights)
    own /= 2
    loaded = pickle.loads(pickle.dumps(selector))
    assert_allclose(loaded.transform(X), selector.transform(X))
    assert loaded.pvalues_ is None
    assert "X was changed before they were read" in loaded.notes_[-1]
