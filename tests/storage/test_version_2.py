"""The files in v2/ are never written again: every release must read them as they are."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import chisift
from chisift.counting import categories

FOLDER = Path(__file__).parent / "v2"
FRAME = pd.DataFrame(
    {
        "age": [30, 10, 20, 40],
        "zip": [7, 8, 9, 7],
        "day": pd.to_datetime(["2024-03-01", "2024-01-01", "2024-02-01", None]).date,
        "wait": np.array([3, 1, 2, 4], "m8[s]"),
    }
)
Y, TEXTS = [1, 0, 0, 1], ["goals", "votes", "voted votes", "goal goals"]
MAKERS = {
    "measurements.counts": lambda: chisift.count(FRAME, Y, categorical=True, bins=2, nominal="zip"),
    "implied.counts": lambda: chisift.count(sparse.csr_array(np.array([Y]).T), Y, categorical=True),
    "stems.counts": lambda: chisift.count_text(TEXTS, Y, stem="english"),
    "stems.selector": lambda: chisift.TextSelector("chi2_docs", 2, stem="english").fit(TEXTS, Y),
}


def listed(name):
    return chisift.load(FOLDER / name).top(1)["feature"].tolist()


def test_measurements():
    scores = chisift.load(FOLDER / "measurements.counts").score()
    assert (scores.score.tolist(), scores.df.tolist()) == ([4, 4, 4, 4], [1, 2, 2, 1])
    np.testing.assert_allclose(scores.pvalue, [0.0910005, 0.1353353, 0.1353353, 0.0455003], 1e-6)
    assert listed("measurements.counts") == ["age = (-inf, 20]", "age = (20, inf)"]


def test_implied_levels():
    assert chisift.load(FOLDER / "implied.counts").score().score.tolist() == [4]
    assert listed("implied.counts") == ["0 = 0", "0 = 1"]


def test_stems():
    assert listed("stems.counts") == ["votes", "goals"]
    selector = chisift.load(FOLDER / "stems.selector")
    assert selector.transform(["voting goals", "votes"]).toarray().tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize("name", MAKERS)
def test_what_is_written_now_is_still_version_2(name, tmp_path, monkeypatch):
    def layout(path):
        with zipfile.ZipFile(path) as file:
            return sorted(file.namelist()), json.loads(file.read("chisift.json"))

    monkeypatch.setattr(categories, "_STORED_ZEROS", 0)
    MAKERS[name]().save(tmp_path / name)
    assert layout(tmp_path / name) == layout(FOLDER / name)
    assert layout(tmp_path / name)[1]["version"] == 2


@pytest.mark.parametrize(
    ("name", "member", "content"),
    [
        ("measurements.counts", "scales.uint8", bytes([1, 9, 4, 11])),
        ("measurements.counts", "scales.uint8", bytes([1, 9, 2, 5])),
        ("measurements.counts", "scales.uint8", bytes([1, 9])),
        ("implied.counts", "level_implied.uint8", bytes([1, 1])),
        ("implied.counts", "level_implied.uint8", bytes([0, 1])),
        ("stems.counts", "form_owners.uint32", bytes([9] * 16)),
    ],
)
def test_new_members_that_contradict_the_rest_are_refused(name, member, content, tmp_path):
    with zipfile.ZipFile(FOLDER / name) as old, zipfile.ZipFile(tmp_path / name, "w") as new:
        for each in old.namelist():
            new.writestr(each, content if each == member else old.read(each))
    with pytest.raises(ValueError, match="truncated or corrupt"):
        chisift.load(tmp_path / name)
