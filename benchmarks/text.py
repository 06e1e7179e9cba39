"""From raw text to terms."""

from functools import partial
from string import ascii_letters

import jieba
import numpy as np
from lenlp import sparse as lenlp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline

import chisift
from benchmarks import data, peers
from benchmarks.tables import faster, headline, megabytes, within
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
    yield from _counting(texts, labels)
    yield from _selecting(texts, labels)
    for name, letters in _SCRIPTS.items():
        translated = [text.translate(letters) for text in texts]
        yield _top(f"`count_text`, the posts in {name}", translated, labels, 10)

    texts, labels = data.corpus("chinese")
    with_jieba = CountVectorizer(binary=True, tokenizer=jieba.lcut, token_pattern=None)
    times, _ = race(
        lambda: chisift.count_text(texts, labels, tokenizer="jieba").top(20),
        lambda: chi2(with_jieba.fit_transform(texts), labels),
        patience=1,
    )
    work = '`count_text`, 20,000 Chinese headlines, `tokenizer="jieba"`'
    yield faster(work, times[0], "scikit-learn with jieba", times[1], 3)


def _counting(texts, labels):
    def top(**options):
        return chisift.count_text(texts, labels, **options).top(20)

    row = _top("`count_text(...).top(20)`", texts, labels, 35)
    yield headline("`count_text(...).top(20)`, the posts", row)
    times, (ours, theirs) = race(top, partial(peers.polars_top, texts, labels, 20))
    np.testing.assert_allclose(
        np.sort(ours["score"]), np.sort(np.concatenate(theirs["score"].to_list())), 1e-2
    )
    row = faster("the same", times[0], "Polars query", times[1], 3)
    yield headline("The same, beside the fastest query", row)

    stop_words, stems = {"stop_words": "english"}, {"stem": "english"}
    variants = {"stop words": stop_words, "stems": stems, "both": stop_words | stems}
    (plain, *times), _ = race(top, *(partial(top, **options) for options in variants.values()))
    for name, time in zip(variants, times, strict=True):
        yield within(f"the same with {name}", time, "without", plain, 1.25)

    weights = np.random.default_rng(0).uniform(0.2, 3, len(texts))
    (plain, weighted), _ = race(top, partial(top, sample_weight=weights))
    yield within("the same with sampling weights", weighted, "without", plain, 2)

    yield _top("the same with `ngram_range=(1, 2)`", texts, labels, 15, ngram_range=(1, 2))
    ours, theirs = (
        process("-c", _POSTS + script, data.FOLDER / "20news.parquet", rounds=1)[1]
        for script in (_OUR_BIGRAMS, _THEIR_BIGRAMS)
    )
    work = "The same with word pairs, peak memory"
    yield headline(work, within(work, ours, "scikit-learn", theirs, 0.5, megabytes))
    work = "Character n-grams, a fifth of the posts"
    yield headline(
        work, _top(work, texts[::5], labels[::5], 20, analyzer="char_wb", ngram_range=(2, 5))
    )


def _selecting(texts, labels):
    ours, theirs = (
        chisift.TextSelector(),
        make_pipeline(CountVectorizer(), SelectKBest(chi2, k=1000)),
    )
    (default, every, rust), _ = race(
        partial(ours.fit_transform, texts, labels),
        partial(chisift.TextSelector(k="all").fit_transform, texts, labels),
        lambda: lenlp.CountVectorizer().fit_transform(texts),
    )
    work, once = (
        "`TextSelector(k=1000).fit_transform`, the posts",
        _once(theirs.fit_transform, texts, labels),
    )
    yield headline(work, faster(work, default, "scikit-learn", once[0], 25))
    work = "The same, beside the fastest vectoriser"
    yield headline(work, faster(work, default, "lenlp, with no selection", rust, 2))
    yield within('the same with `k="all"`', every, "k = 1,000", default, 2)
    for work, families, target in (
        ("The same choice by `forward`", False, 8),
        ("The same with families of words", True, 6),
    ):
        forward = chisift.TextSelector(combine="forward", families=families)
        (time,), _ = race(partial(forward.fit_transform, texts, labels))
        yield headline(work, faster(work, time, "scikit-learn", once[0], target))

    theirs = CountVectorizer(vocabulary=ours.get_feature_names_out())
    peer = "`CountVectorizer` with the chosen terms"
    (time,), (matrix,) = race(partial(ours.transform, texts))
    their_time, expected = _once(theirs.transform, texts)
    plain = [text.isascii() for text in texts]
    assert (matrix[plain] != expected[plain]).nnz == 0, "the matrices differ"
    yield faster("`transform`", time, peer, their_time, 15)


def _once(call, *arguments):
    """Time a call that takes seconds, where a second run would tell little."""
    (time,), (result,) = race(partial(call, *arguments), rounds=1)
    return time, result


def _top(work, texts, labels, target, **options):
    def ours():
        counts = chisift.count_text(texts, labels, **options)
        return counts.top(20) and counts.n_features

    def theirs():
        return len(chi2(CountVectorizer(binary=True, **options).fit_transform(texts), labels)[0])

    ((time,), (size,)), (their_time, their_size) = race(ours, rounds=25, patience=2), _once(theirs)
    assert size == their_size, "the vocabularies differ"
    return faster(work, time, "scikit-learn", their_time, target)
