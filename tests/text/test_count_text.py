"""`count_text`: containers, streams, labels and bad input."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import chisift
import chisift.pipeline
from chisift.counting import tallies
from chisift.data import documents
from chisift.stats.lists import has_top
from chisift.stats.registry import MEASURES, Counted

TEXTS = ["Goal, goal and café", None, "a late vote", "", "late goal", "vote on tax and café"] * 4
LABELS = ["sport", "sport", "news", "news", "sport", "money"] * 4
WEIGHTS = [1, 2, 0, 3, 1, 2] * 4


def contents(counts):
    tops = (counts.top(100, method, direction="both") for method in ("chi2_docs", "chi2_tokens"))
    rows = [top.to_pandas().round(9).to_dict("records") for top in tops]
    return counts.features.tolist(), counts.class_sizes.sum(), rows


@pytest.mark.parametrize(
    "container",
    [
        tuple,
        iter,
        lambda texts: np.array(texts, object),
        lambda texts: np.array([text or "" for text in texts])[:, None],
        lambda texts: np.array(texts, np.dtypes.StringDType(na_object=None)),
        lambda texts: pd.Series(texts, range(100, 124), object),
        lambda texts: pd.Series(texts, range(100, 124), "string[pyarrow]"),
        lambda texts: pd.Series(texts, dtype="string[python]"),
        lambda texts: pd.Series(texts, dtype="category"),
        lambda texts: pd.DataFrame({"text": texts}),
        pl.Series,
        lambda texts: pl.Series(texts, dtype=pl.Categorical),
        lambda texts: pl.DataFrame({"text": texts}),
        lambda texts: pa.array(["sliced away", *texts])[1:],
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: pa.chunked_array([texts[:5], [], texts[5:]], pa.large_string()),
    ],
)
def test_every_container_in_many_batches_equals_a_list(container, request):
    expected = contents(chisift.count_text(TEXTS, LABELS))
    request.getfixturevalue("tiny_pieces")
    assert contents(chisift.count_text(container(TEXTS), LABELS)) == expected


@pytest.mark.parametrize(
    "labels", [LABELS, [[label, "all"][: i % 3] for i, label in enumerate(LABELS)]]
)
def test_streamed_labels_and_weights_equal_repeated_rows(labels, tiny_pieces):
    rows = [
        row
        for row, n in zip(zip(TEXTS, labels, strict=True), WEIGHTS, strict=True)
        for _ in range(n)
    ]
    streamed = chisift.count_text(iter(TEXTS), iter(labels), sample_weight=iter(WEIGHTS))
    assert contents(streamed) == contents(chisift.count_text(*zip(*rows, strict=True)))


def test_a_last_batch_of_zeros_and_ones_is_still_lists_of_labels(tiny_pieces):
    labels = [[2, 3]] * 12 + [[0, 1]] * 12
    assert chisift.count_text(TEXTS, iter(labels)).class_sizes.tolist() == [12] * 4


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.slow
def test_every_measure_equals_that_of_the_matrix(posts, binary):
    vectorizer = CountVectorizer(binary=binary)
    X, counts = vectorizer.fit_transform(posts[0]), chisift.count_text(*posts, binary=binary)
    of_matrix = chisift.count(X, posts[1], feature_names=vectorizer.get_feature_names_out())
    for name, measure in MEASURES.items():
        if measure.counts not in (Counted.LEVELS, Counted.ROWS, Counted.VALUES):
            np.testing.assert_allclose(counts.score(name).score, of_matrix.score(name).score, 1e-12)
            if has_top(name):
                tops = (each.top(3, name).to_pandas() for each in (counts, of_matrix))
                pd.testing.assert_frame_equal(*tops, rtol=1e-9)


def test_min_df_applies_after_merging():
    days = [
        chisift.count_text([f"both {own}", "other"], [0, 1], min_df=2) for own in ("mon", "tue")
    ]
    assert sum(days).top(5)["feature"].tolist() == ["both", "other"]
    assert "mon" in sum(days).top(5, min_df=1)["feature"]


def test_counts_by_different_lambdas_do_not_add():
    one, same, other = (
        chisift.count_text(["a b,c"], tokenizer=tokenizer)
        for tokenizer in (lambda t: t.split(" "), lambda t: t.split(" "), lambda t: t.split(","))
    )
    assert (one + same).n_rows == 2
    with pytest.raises(ValueError, match="tokenizer is"):
        one + other


def test_memory_follows_the_vocabulary_not_the_corpus(posts, monkeypatch):
    def peak(copies):
        tracemalloc.start()
        streams = (itertools.chain.from_iterable([each] * copies) for each in posts)
        assert chisift.count_text(*streams, n_threads=1).n_rows == copies * len(posts[0])
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    monkeypatch.setattr(documents, "_PIECES_A_BATCH", 4)
    monkeypatch.setattr(tallies, "_WAITING_WORDS", 1 << 18)
    chisift.count_text(*posts)
    assert peak(12) < 1.3 * peak(3)


def test_a_vocabulary_past_the_budget_stops_an_endless_stream():
    endless = (f"word{n} " * 3 for n in itertools.count())
    with pytest.raises(MemoryError, match=r"budget of 5 MB. Raise memory_limit"):
        chisift.count_text(endless, memory_limit="5MB")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("one text", [0]), {}, "single str. Put it in a list"),
        ((b"one text", [0]), {}, "single bytes"),
        ((["ok"] * 20 + [b"raw"], [0] * 21), {}, "bytes, not text, at row 20. Decode"),
        ((pa.array([b"raw"]), [0]), {}, "bytes, not text, at row 0"),
        ((["ok", 3], [0, 1]), {}, "int 3, not text, at row 1"),
        (([["ok", 3]], [0]), {}, "int 3, not text, at row 0"),
        (([["ok"], "mixed"], [0, 1]), {}, "strings and some are lists"),
        ((pd.DataFrame({"a": ["x"], "b": ["y"]}), [0]), {}, "one column of texts"),
        (({"ok"}, [0]), {}, "got a set"),
        ((TEXTS, LABELS[1:]), {}, "24 rows but 23 labels"),
        ((iter(TEXTS), LABELS[1:]), {}, "at least 24 rows but 23 labels"),
        ((iter(TEXTS), [*LABELS, "x"]), {}, "24 rows but 25 labels"),
        ((TEXTS, iter([*LABELS, "x"])), {}, "24 rows but (25|more) labels"),
        ((TEXTS, iter([*LABELS[1:], None])), {}, "Missing label .* at row 23"),
        ((TEXTS, LABELS), {"sample_weight": [1]}, "24 rows but 1 weights"),
        (([], []), {}, "no texts"),
        ((["a b", "", "?"], [0, 1, 1]), {}, "Empty vocabulary"),
        ((["the and"], [0]), {"stop_words": "english"}, "Empty vocabulary"),
        ((TEXTS,), {"stop_words": "frensh"}, "Did you mean 'french'"),
        ((TEXTS,), {"stop_words": [1]}, "such as 'english', or a list"),
        ((TEXTS,), {"stem": "German"}, "Did you mean 'german'"),
        ((TEXTS,), {"stem": "tr"}, "Did you mean 'turkish'"),
        ((TEXTS,), {"stem": True}, "stem has no language True"),
        ((TEXTS,), {"emoji": "yes"}, "emoji"),
        ((TEXTS,), {"tokenizer": "mecab"}, "must be 'jieba'"),
        ((TEXTS,), {"analyzer": "char_wb", "stem": "english"}, "stem has no meaning"),
        ((TEXTS,), {"ngram_range": (2, 1)}, "end of ngram_range"),
        ((TEXTS,), {"ngram_range": 2}, "a pair"),
        ((TEXTS,), {"analyzer": "char"}, "Did you mean 'char_wb'"),
        ((TEXTS,), {"token_pattern": "("}, "not a regular expression"),
        ((TEXTS,), {"token_pattern": "(a)(b)"}, "one group"),
        ((TEXTS,), {"tokenizer": str.lower}, "must return a list of strings"),
        ((TEXTS,), {"analyzer": "char_wb", "stop_words": ["a"]}, "stop_words has no meaning"),
        ((TEXTS,), {"min_df": 1.5}, "min_df"),
        ((TEXTS,), {"memory_limit": "lots"}, "such as '2GB'"),
    ],
)
def test_bad_input_names_its_cause(arguments, options, message, tiny_pieces):
    with pytest.raises(ValueError, match=message):
        chisift.count_text(*arguments, **options)


def test_a_number_of_documents_is_not_a_share_of_them():
    with pytest.raises(ValueError, match=r"max_df is 1 in one and 1\.0 in the other"):
        chisift.count_text(TEXTS, max_df=1) + chisift.count_text(TEXTS, max_df=1.0)


@pytest.mark.parametrize("options", [{}, {"analyzer": "char_wb"}, {"stem": "english"}])
@pytest.mark.parametrize("kind", ["varied", "repeated", "long"])
@pytest.mark.slow
def test_very_long_ngrams_stop_near_the_limit(kind, options):
    words = np.random.default_rng(0).integers(10**6, size=(200, 1200)).astype(str)
    space = "" if "analyzer" in options else " "
    texts = {
        "varied": [space.join(row) for row in words],
        "repeated": [space.join(["ab"] * 4000) + " " + space.join(["cd"] * 4000)] * 2,
        "long": [" ".join(space.join(row) for row in words)],
    }[kind]
    chisift.count_text(["compile the kernels"], ngram_range=(1, 2), **options)
    tracemalloc.start()
    with pytest.raises(MemoryError, match="budget of 20 MB"):
        chisift.count_text(texts, ngram_range=(1, 1000), memory_limit="20MB", **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
