"""The files in v1/ are never written again: every release must read them as they are."""

from pathlib import Path

import numpy as np
import pandas as pd

import chisift

FOLDER = Path(__file__).parent / "v1"
ANALYSIS = {
    "ngram_range": [1, 1],
    "stop_words": [],
    "lowercase": True,
    "strip_accents": None,
    "binary": False,
    "analyzer": "word",
    "token_pattern": None,
    "tokenizer": None,
    "stem": None,
    "emoji": False,
    "edition": 1,
    "digest": None,
    "strip_markup": False,
    "stemmer": None,
}


def test_a_matrix(contents):
    assert contents(chisift.load(FOLDER / "matrix.counts")) == {
        "kind": "matrix",
        "n_rows": 3,
        "sizes": [(7, 1.5), (9, 2)],
        "features": [0, 1],
        "cells": {(7, 0): (2.5, 1.5), (7, 1): (0.5, 0.5), (9, 1): (6, 2)},
        "settings": {},
        "edges": None,
    }


def test_categories(contents):
    counts = chisift.load(FOLDER / "categories.counts")
    assert counts.classes.dtype == bool
    assert set(counts.lookup("heat")["feature"]) == {"heat = (-inf, 2.5]", "heat = (2.5, inf)"}
    assert contents(counts) == {
        "kind": "categories",
        "n_rows": 4,
        "sizes": [(False, 2), (True, 2)],
        "features": ["sky", "heat"],
        "cells": {
            (False, ("sky", "sun")): (None, 1),
            (False, ("sky", "rain")): (None, 1),
            (False, ("heat", "2.5000000000000004")): (None, 2),
            (True, ("sky", "sun")): (None, 1),
            (True, ("sky", None)): (None, 1),
            (True, ("heat", "2.5")): (None, 2),
        },
        "settings": {"bins": 2, "missing": "level", "decimal": None, "dayfirst": None},
        "edges": {1: [2.5]},
    }


def test_text(contents):
    groups = {
        "food": {"café": (1, 1), "goal": (1, 1)},
        "sport": {"café": (1, 1), "goal": (3, 2), "late": (1, 1)},
        "(all)": {"café": (1, 1), "goal": (3, 2), "late": (2, 2), "vote": (1, 1)},
    }
    assert contents(chisift.load(FOLDER / "text.counts")) == {
        "kind": "text",
        "n_rows": 3,
        "sizes": [("food", 1), ("sport", 2), ("(all)", 3)],
        "features": ["café", "goal", "late", "vote"],
        "cells": {(group, term): groups[group][term] for group in groups for term in groups[group]},
        "settings": ANALYSIS | {"min_df": 1, "max_df": None},
        "edges": None,
    }


def test_a_text_selector():
    selector = chisift.load(FOLDER / "text.selector")
    options = chisift.TextSelector("chi2_docs", k=2, stop_words=["late"]).get_params()
    assert selector.get_params() == options
    assert selector.vocabulary_ == {"goal": 0, "vote": 1}
    assert (selector.scores_.tolist(), selector.ranking_.tolist()) == ([3, 3], [0, 1])
    assert selector.pvalues_.tolist() == [0.08326451666355106] * 2
    assert selector.transform(["Vote, late vote", "goal"]).toarray().tolist() == [[0, 2], [1, 0]]


def test_released_counts_keep_their_reading_and_add_to_new_ones():
    x, steps = np.r_[-np.arange(1.0, 11), np.zeros(50), np.arange(1, 21)], np.arange(80) // 4
    days = np.datetime64("2024-01-01", "s") + steps * 86400
    frame = pd.DataFrame({"change": x, "age": steps, "day": days})
    old = chisift.load(FOLDER / "measurements.counts")
    new = chisift.count(frame, x < 0, categorical=True, bins=3)
    assert (old.score().df.tolist(), new.score().df.tolist()) == ([1, 19, 19], [2, 19, 2])
    for total in (old + new, new + old):
        assert total.score().df.tolist() == [1, 19, 19]
        np.testing.assert_allclose(total.score().score, 2 * old.score().score)
