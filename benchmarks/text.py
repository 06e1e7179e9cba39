"""From raw text to terms."""

from functools import partial
from string import ascii_letters

import jieba
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline

import chisift
from benchmarks import data, peers
from benchmarks.tables import faster, megabytes, within
from benchmarks.timing import process, race

_CYRILLIC = "абцдефгхийклмнопярстувшжыз"
_SCRIPTS = {
    "accented Latin": str.maketrans("aeouAEOU", "áéöüÁÉÖÜ"),
    "Cyrillic": str.maketrans(ascii_letters, _CYRILLIC + _CYRILLIC.upper()),
}
_POSTS = """
import pyarrow.parquet as pq, sys
texts, labels = pq.read_table(sys.argv[1], columns=["text", "label"]).to_pydict().values()
"""
_OUR_BIGRAMS = "import chisift; chisift.count_text(texts, labels, ngram_range=(1, 2)).top(20)"
_THEIR_BIGRAMS = """
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import chi2
chi2(CountVectorizer(binary=True, ngram_range=(1, 2)).fit_transform(texts), labels)
"""


def rows():
    texts, labels = data.corpus("20news")
    yield _top("`count_text(...).top(20)`", texts, labels, 20)
    calls = (
        lambda: chisift.count_text(texts, labels).top(20),
        partial(peers.polars_top, texts, labels, 20),
    )
    times, (ours, theirs) = race(*calls)
    np.testing.assert_allclose(
        np.sort(ours["score"]), np.sort(np.concatenate(theirs["score"].to_list())), 1e-2
    )
    yield faster("the same", times[0], "Polars query", times[1], 3)

    yield _top("the same with `ngram_range=(1, 2)`", texts, labels, 15, ngram_range=(1, 2))
    ours, theirs = (
        process("-c", _POSTS + script, data.FOLDER / "20news.parquet", rounds=1)[1]
        for script in (_OUR_BIGRAMS, _THEIR_BIGRAMS)
    )
    yield within(
        "the same, the process's peak memory", ours, "scikit-learn", theirs, 0.5, megabytes
    )

    ours = chisift.TextSelector("chi2_docs", 1000, combine="max")
    theirs = make_pipeline(CountVectorizer(), SelectKBest(chi2, k=1000))
    for work, method, arguments, target in (
        (
            "`TextSelector.fit_transform`, `chi2_docs`, k = 1,000",
            "fit_transform",
            (texts, labels),
            15,
        ),
        ("`transform`", "transform", (texts,), 15),
        ("`transform` of one short text", "transform", (["Is the orbit of Mars round?"],), 1),
    ):
        times, _ = race(*(partial(getattr(each, method), *arguments) for each in (ours, theirs)))
        yield faster(work, times[0], "scikit-learn", times[1], target)
    times, _ = race(
        *(partial(each.fit_transform, texts, labels) for each in (chisift.TextSelector(), theirs))
    )
    yield faster("`fit_transform` with the defaults (`cover`)", times[0], "scikit-learn", times[1])

    for name, letters in _SCRIPTS.items():
        yield _top(
            f"`count_text`, the posts in {name}", [t.translate(letters) for t in texts], labels, 10
        )

    texts, labels = data.corpus("chinese")
    with_jieba = CountVectorizer(binary=True, tokenizer=jieba.lcut, token_pattern=None)
    times, _ = race(
        lambda: chisift.count_text(texts, labels).top(20),
        lambda: chi2(with_jieba.fit_transform(texts), labels),
    )
    yield faster(
        "`count_text`, 20,000 Chinese headlines", times[0], "scikit-learn with jieba", times[1], 3
    )


def _top(work, texts, labels, target, **options):
    def ours():
        counts = chisift.count_text(texts, labels, **options)
        return counts.top(20) and counts.n_features

    def theirs():
        return len(chi2(CountVectorizer(binary=True, **options).fit_transform(texts), labels)[0])

    times, sizes = race(ours, theirs)
    assert sizes[0] == sizes[1], "the vocabularies differ"
    return faster(work, times[0], "scikit-learn", times[1], target)
