import datetime as dt
import os
import pickle
import uuid
import zipfile
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import chisift

X = np.array([[2, 0, 1], [1, 1, 0], [0, 3, 0], [0, 1, 4]])
FRAME = pd.DataFrame({"é": ["", None, "b", ""], "n": [1, 2, 2, 1], "x": [0.1, 0.7, np.nan, 0.4]})
TEXTS = ["Late goal, Café goal", "the 足球比赛 goal", None, "the late vote"]
COUNTERS = {
    "dense": lambda y, **more: chisift.count(X, y, **more),
    "sparse": lambda y, **more: chisift.count(sparse.csr_array(X), y, **more),
    "zeros": lambda y, **more: chisift.count(sparse.csr_array((4, 3)), y, **more),
    "named": lambda y, **more: chisift.count(X, y, feature_names=["β", "", "β"], **more),
    "levels": lambda y, **more: chisift.count(X, y, categorical=True, **more),
    "sparse levels": lambda y, **more: chisift.count(
        sparse.csr_array(X / 2), y, categorical=True, bins=2, **more
    ),
    "bins": lambda y, **more: chisift.count(
        FRAME, y, categorical=True, bins=2, missing="spread", **more
    ),
    "text": lambda y, **more: chisift.count_text(TEXTS, y, **more),
    "text options": lambda y, **more: chisift.count_text(
        TEXTS, y, ngram_range=(1, 2), stop_words="english", binary=True, max_df=0.9, **more
    ),
    "own tokenizer": lambda y, **more: chisift.count_text(TEXTS, y, tokenizer=str.split, **more),
}
LABELS = {"one": list("aabc"), "several": [["a"], ["a", "b"], [], ["b"]], "none": None}


@pytest.mark.parametrize("weights", [None, [0.1, 2, 0, 0.7]])
@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("counter", COUNTERS)
def test_counts_come_back_the_same(counter, labels, weights, contents, reloaded):
    counts = COUNTERS[counter](LABELS[labels], sample_weight=weights)
    loaded = reloaded(counts)
    assert contents(loaded) == contents(counts)
    assert contents(loaded + counts) == contents(counts + counts)
    if labels != "none":
        assert_array_equal(loaded.score().score, counts.score().score)


@pytest.mark.parametrize(
    "pair",
    [
        ["1", "01"],
        ["\ud800", "新\n闻"],
        [1, -(2**62)],
        [1, 2**70],
        [False, True],
        [1.0, 2.0],
        np.array([3, 200], np.uint8),
        np.array([3, 2**63 + 1], np.uint64),
        np.array([1, 2], np.float32),
        [b"\xff", b"a"],
        [Decimal("1.10"), Decimal(2)],
        [dt.date(2024, 1, 2), dt.date(2024, 1, 1)],
        [dt.datetime(2024, 1, day, tzinfo=dt.UTC) for day in (1, 2)],
        [dt.time(9), dt.time(17, 30)],
        [dt.timedelta(days=-1), dt.timedelta(microseconds=3)],
        [uuid.UUID(int=1), uuid.UUID(int=2)],
    ],
    ids=ascii,
)
def test_labels_keep_their_types(pair, reloaded):
    counts = chisift.count(X[:2], pair)
    before, after = counts.classes, reloaded(counts).classes
    assert (after.dtype, repr(after.tolist())) == (before.dtype, repr(before.tolist()))


@pytest.mark.parametrize("label", [Fraction(1, 3), pd.Timestamp("2024-01-01 00:00:00.000000001")])
def test_a_label_that_would_change_is_refused(label, tmp_path):
    with pytest.raises(ValueError, match=r"cannot be saved.*Count with strings or numbers"):
        chisift.count(X[:1], [label]).save(tmp_path / "a.counts")
    assert not list(tmp_path.iterdir())


def test_classes_of_one_name_are_refused_before_they_are_written(tmp_path):
    y = pd.DataFrame([[1, 0], [1, 1]], columns=["a", "a"])
    with pytest.raises(ValueError, match="Two columns of y have one name"):
        chisift.count(X[:2], y).save(tmp_path / "a.counts")


def test_real_text_scores_the_same(shared, reloaded):
    data = pd.read_parquet(shared / "reuters.parquet")[:2000]
    counts = chisift.count_text(data["text"], data["labels"], min_df=3)
    assert reloaded(counts).top(5).to_dicts() == counts.top(5).to_dicts()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"k": np.int64(3), "n_threads": 1, "memory_limit": "1GB", "random_state": 3},
        {"k": "all", "method": "info_gain", "combine": "avg", "ngram_range": (1, 3)},
        {"k": 0},
        {"percentile": 50.0, "method": "chi2_docs", "yates": True, "stop_words": "english"},
        {"threshold": 0.5, "lowercase": False, "strip_accents": "unicode", "binary": True},
        {"alpha": 0.9, "control": "fpr", "min_df": 1, "max_df": 0.9, "stop_words": ["The", "a"]},
        {"k": 5, "analyzer": "char_wb", "ngram_range": (2, 3), "strip_accents": "ascii"},
        {"k": 3, "token_pattern": r"\S+", "method": "term_strength", "related": 1},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:k=")
def test_a_selector_comes_back_the_same(options, reloaded):
    selector = chisift.TextSelector(**options).fit(TEXTS, list("aabb"))
    loaded, new = reloaded(selector), [*TEXTS, "CAFÉ vote and cafe GOAL"]
    assert loaded.get_params() == selector.get_params()
    assert loaded.vocabulary_ == selector.vocabulary_
    for name in ("scores_", "pvalues_", "ranking_"):
        assert_array_equal(getattr(loaded, name), getattr(selector, name), strict=True)
    assert_array_equal(loaded.transform(new).toarray(), selector.transform(new).toarray())
    assert loaded.fit(TEXTS, list("aabb")).vocabulary_ == selector.vocabulary_


def test_a_selector_keeps_its_families(reloaded):
    words = {
        0: ["refund", "refunds", "refunded", "refunding"],
        1: ["thanks", "thanked", "thankful"],
    }
    y = np.arange(120) % 2
    texts = [f"order {words[label][i // 2 % len(words[label])]}" for i, label in enumerate(y)]
    selector = chisift.TextSelector(k=2, families=True).fit(texts, y)
    assert selector.families_
    for stored in (reloaded(selector), pickle.loads(pickle.dumps(selector))):
        assert stored.families_ == selector.families_
        assert stored.transform(["refundable thanksgiving"]).sum() == len(selector.families_)


def test_a_table_selector_comes_back_the_same(make, reloaded):
    frame = make.FRAME.assign(note=make.TEXTS)
    selector = chisift.TableSelector(k=6, text=["note"], bins={"age": [30, 40]}).fit(frame, make.Y)
    for stored in (reloaded(selector), pickle.loads(pickle.dumps(selector))):
        assert stored.get_params() == selector.get_params()
        assert_array_equal(stored.get_feature_names_out(), selector.get_feature_names_out())
        assert_array_equal(stored.transform(frame).toarray(), selector.transform(frame).toarray())


@pytest.mark.parametrize("container", [set, frozenset, tuple, np.array])
def test_stop_words_in_any_container_are_saved(container, reloaded):
    selector = chisift.TextSelector(stop_words=container(["late", "the"])).fit(TEXTS, list("aabb"))
    assert reloaded(selector).stop_words == ["late", "the"]


def test_what_a_saved_selector_cannot_do_is_said(tmp_path, samples, reloaded):
    with pytest.raises(ValueError, match="tokenizer function cannot be saved"):
        chisift.TextSelector(tokenizer=str.split).fit(TEXTS, list("aabb")).save(tmp_path / "a")
    with pytest.raises(ValueError, match="not fitted"):
        chisift.TextSelector().save(tmp_path / "a")
    with pytest.raises(ValueError, match="partial_fit cannot add"):
        reloaded(samples["selector"]).partial_fit(TEXTS, list("aabb"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("step", [(zipfile.ZipFile, "writestr"), (os, "fsync")])
def test_a_failed_save_leaves_the_old_file_and_no_other(step, samples, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    path = tmp_path / "a.counts"
    samples["matrix"].save(path)
    before = path.read_bytes()
    monkeypatch.setattr(*step, full_disk)
    with pytest.raises(OSError, match="No space"):
        samples["text"].save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_missing_places_are_named(samples, tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        samples["text"].save(tmp_path / "nowhere" / "a.counts")
    with pytest.raises(FileNotFoundError, match=r"a\.counts"):
        chisift.load(tmp_path / "a.counts")
