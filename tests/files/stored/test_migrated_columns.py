"""Columns that commit 263ee94 counted as text or in bins, and that are now read in other ways."""

import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest
from stored import assert_same

import chisift

FILE = Path(__file__).parent / "pickles" / "263ee94-awkward.pickle.xz"
STORED = pickle.loads(lzma.decompress(FILE.read_bytes()))
ROWS = STORED.pop("read")


@pytest.mark.parametrize(("name", "missing"), STORED)
def test_a_column_scores_as_it_did(name, missing, reloaded):
    stored, (score, df, _) = STORED[name, missing]
    scores = reloaded(pickle.loads(stored)).score()
    np.testing.assert_allclose(scores.score, score, 1e-12)
    assert scores.df.tolist() == df


# A blank is now missing, so it cannot join a blank that was a level beside the missing value.
@pytest.mark.parametrize(
    "name", [name for name, missing in STORED if missing == "level" and name != "blanks"]
)
def test_the_same_rows_counted_now_fall_in_the_same_levels(name, awkward):
    old = pickle.loads(STORED[name, "level"][0])
    new = chisift.count(awkward.TABLES[name], awkward.Y, categorical=True, bins=5)
    np.testing.assert_allclose((new + old).score().score, (old + old).score().score, 1e-12)


@pytest.mark.parametrize("name", ["tied at zero", "tied at five", "sparse", "spellings", "times"])
def test_levels_and_bins_keep_their_names(name):
    stored, (_, _, levels) = STORED[name, "level"]
    counts = pickle.loads(stored)
    assert_same(sorted(set(counts.lookup(counts.features[0])["feature"])), levels)


def test_rows_that_were_read_from_a_file():
    rows = pickle.loads(ROWS)
    assert (rows.X.to_pydict(), rows.y.to_pylist()) == ({"size": [1, 3]}, ["a", "b"])
    assert rows.notes[0].endswith("left out 1 row without a label.")
    assert chisift.score(rows.X, rows.y, groups=rows.groups).score.tolist() == [2]
