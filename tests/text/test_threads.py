"""Text on many threads: the same terms and counts as on one, in the memory that is allowed."""

import itertools
import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import chisift
from chisift.counting import tallies, terms
from chisift.data import documents
from chisift.text import encoder

WORDS = ["Goal", "goals", "café", "Café,the", "足球比赛", "x", "internationalisation", "the", "a—b"]


@pytest.fixture
def corpus(monkeypatch):
    """Texts that fill several batches, each worth many threads, whose caches and rows are small."""
    monkeypatch.setattr(documents, "PIECE", 400)
    monkeypatch.setattr(documents, "_PIECES_A_BATCH", 40)
    monkeypatch.setattr(documents, "_MORE_VIEWS", 1)
    monkeypatch.setattr(encoder, "_STEPS_A_PIECE", 10**6)
    monkeypatch.setattr(encoder, "_CACHE_BYTES", 0)
    monkeypatch.setattr(tallies, "_WAITING_WORDS", 2000)
    generator = np.random.default_rng(0)
    words = [*WORDS, *(f"w{n}ing" for n in range(300))]
    ranks = [len(words) ** generator.random(n) - 1 for n in generator.integers(0, 20, 400)]
    return [" ".join(words[int(r)] for r in row) for row in ranks], generator.integers(3, size=400)


def everything(counts):
    """Return every term with its counts in every class, and the tests that read other planes."""
    methods = ["chi2_docs", "chi2", "chi2_tokens"]
    lists = [counts.top(10**6, m, direction="both", details=True).to_pandas() for m in methods]
    return pd.concat(
        [each.sort_values(["class", "feature"]).drop(columns="rank") for each in lists],
        ignore_index=True,
    )


ROWS = np.arange(400)
OPTIONS = [
    {},
    {"binary": True},
    {"ngram_range": (1, 2), "stop_words": ["the"]},
    {"stem": "english"},
    {"stem": "english", "ngram_range": (1, 2), "sample_weight": ROWS % 3},
    {"analyzer": "char_wb", "ngram_range": (2, 3)},
    {"given": ROWS // 100},
    {"groups": ROWS // 10},
]


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: ",".join(options))
def test_any_number_of_threads_gives_the_same_counts(corpus, options):
    one, *many = (chisift.count_text(*corpus, n_threads=n, **options) for n in (1, 2, 16))
    for counts in many:
        assert counts.n_features == one.n_features
        pd.testing.assert_frame_equal(*map(everything, (counts, one)), rtol=1e-7)


def test_fractional_weights_are_rounded_alike_every_time(corpus):
    weights = np.random.default_rng(0).random(400)
    lists = [
        chisift.count_text(*corpus, sample_weight=weights, n_threads=n).top(50).to_pandas()
        for n in (1, 5, 5)
    ]
    pd.testing.assert_frame_equal(lists[0], lists[1], rtol=1e-9)
    pd.testing.assert_frame_equal(lists[1], lists[2], check_exact=True)


def test_labels_may_change_their_form_between_batches(corpus):
    texts, y = corpus
    labels = [{c} if row < 250 else {c, (c + 1) % 4} for row, c in enumerate(y.tolist())]
    one, many = (chisift.count_text(iter(texts), iter(labels), n_threads=n) for n in (1, 7))
    assert many.top(1000).to_dicts() == one.top(1000).to_dicts()


@pytest.mark.parametrize("options", [{}, {"k": "all"}, {"families": True}, {"binary": True}])
def test_a_selector_keeps_the_rows_in_their_order(corpus, options):
    one, many = (chisift.TextSelector(**{"k": 30} | options, n_threads=n) for n in (1, 16))
    expected = one.fit_transform(*corpus)
    assert (many.fit_transform(*corpus) != expected).nnz == 0
    assert (many.transform(corpus[0]) != expected).nnz == 0
    assert many.vocabulary_ == one.vocabulary_


@pytest.mark.parametrize("options", [{}, {"stem": "english"}])
def test_a_budget_that_one_thread_keeps_is_enough_for_sixteen(corpus, monkeypatch, options):
    monkeypatch.setattr(terms, "_BYTES_A_THREAD", 1)
    absorbed, absorb = [], terms.TermCounter._absorb

    def noted(counter, is_last=False):
        absorbed.append(is_last)
        return absorb(counter, is_last)

    monkeypatch.setattr(terms.TermCounter, "_absorb", noted)
    options = options | {"memory_limit": "220kB" if options else "170kB"}
    one = chisift.count_text(*corpus, n_threads=1, **options)
    many = chisift.count_text(*corpus, n_threads=16, **options)
    assert absorbed == [True, False, True], (
        "the threads' vocabularies together no longer pass the budget"
    )
    pd.testing.assert_frame_equal(*map(everything, (many, one)), rtol=1e-7)
    one, many = (chisift.TextSelector("chi2", 30, n_threads=n, **options) for n in (1, 16))
    assert (many.fit_transform(*corpus) != one.fit_transform(*corpus)).nnz == 0


@pytest.mark.slow
def test_sixteen_threads_stop_within_the_limit():
    words = np.random.default_rng(0).integers(10**8, size=(4000, 1000)).astype(str)
    texts = list(map(" ".join, words))
    chisift.count_text(texts[:100], n_threads=2)
    tracemalloc.start()
    with pytest.raises(MemoryError, match="budget of 400 MB"):
        chisift.count_text(texts, memory_limit="400MB", n_threads=16)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400e6


def test_only_the_calling_thread_reads_a_stream_or_calls_a_tokenizer(corpus):
    callers = set()

    def noted(value):
        callers.add(threading.current_thread())
        return value

    chisift.count_text(map(noted, corpus[0]), corpus[1], n_threads=4)
    chisift.count_text(*corpus, tokenizer=lambda text: noted(text.split()), n_threads=4)
    assert callers == {threading.current_thread()}


def test_a_long_word_on_any_thread_is_warned_of_once(corpus):
    texts = list(itertools.chain(corpus[0], ["a" * 10_001] * 2))
    with pytest.warns(UserWarning, match="more than 10,000 bytes") as heard:
        chisift.count_text(texts, n_threads=4)
    assert len(heard) == 1
