"""What ``alpha`` keeps of real corpora under their true labels, and under shuffled ones."""

import numpy as np
import pyarrow.parquet as pq
from sklearn.feature_extraction.text import CountVectorizer

import chisift
from benchmarks import data
from benchmarks.calibration import ALPHA, MOST_KEEPING, SHUFFLES, Noise


def rows():
    banking = data.corpus("banking")
    yield _row("Banking77", *banking, "chi2_docs", at_least=1000)
    yield _row("Banking77", *banking, "chi2", at_least=800)
    speeches = pq.read_table(data.FOLDER / "convention.parquet").to_pydict()
    yield _row(
        "Party conventions, `groups` of speakers",
        *(speeches["text"], speeches["party"], "chi2_docs"),
        at_least=15,
        groups=np.array(speeches["speaker"]),
    )
    yield _donors()


def _donors():
    """Each of a donor's two samples has its own rates, and 50 of 500 are 0.3 higher in class 1."""
    random, donor = np.random.default_rng(0), np.repeat(np.arange(8), 200)
    y = np.arange(len(donor)) % 2

    def kept(effect, **design):
        rates = random.beta(4, 12, (16, 500))
        rates[1::2, :50] += effect
        X = random.random((len(y), 500)) < rates[2 * donor + y]
        return chisift.score(X, y, "chi2_docs", **design).select(alpha=ALPHA)

    found = np.mean([(kept(0.3, groups=donor) < 50).sum() for _ in range(SHUFFLES)])
    keeping, textbook = (
        sum(len(kept(0, **design)) > 0 for _ in range(SHUFFLES))
        for design in ({"groups": donor}, {"exact": False})
    )
    assert found >= 35, found
    assert keeping <= MOST_KEEPING, keeping
    return _cells(
        "8 simulated donors, 50 real features", "chi2_docs", round(found), keeping, textbook
    )


def _row(title, texts, labels, method, at_least, groups=None):
    X = CountVectorizer().fit_transform(texts)
    y, random = np.unique(labels, return_inverse=True)[1], np.random.default_rng(0)

    def n_kept(X, y, groups=groups, exact=True):
        return len(chisift.score(X, y, method, groups=groups, exact=exact).select(alpha=ALPHA))

    shuffles = [Noise(X, y, units=groups).shuffled(random) for _ in range(SHUFFLES)]
    kept, keeping = n_kept(X, y), sum(n_kept(**each) > 0 for each in shuffles)
    textbook = sum(n_kept(**each, groups=None, exact=False) > 0 for each in shuffles)
    assert kept >= at_least, (title, method, kept)
    assert keeping <= MOST_KEEPING, (title, method, keeping)
    return _cells(title, method, kept, keeping, textbook)


def _cells(title, method, kept, keeping, textbook):
    return {
        "Data": title,
        "Method": f"`{method}`",
        "Features kept under the true labels": f"{kept:,}",
        "Shuffles that keep any": str(keeping),
        "The same by the textbook test": str(textbook),
    }
