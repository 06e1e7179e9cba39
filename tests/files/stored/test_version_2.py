"""The files in v2/ are never written again: every release must read them as they are."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import chisift
from chisift.counting import categories

FOLDER = Path(__file__).parent / "v2"


def listed(name):
    return chisift.load(FOLDER / name).top(1)["feature"].tolist()


def test_measurements():
    scores = chisift.load(FOLDER / "measurements.counts").score(exact=False)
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


def test_implied_zeros_add_to_those_counted_now(monkeypatch):
    monkeypatch.setattr(categories, "_STORED_ZEROS", 0)
    y = [1, 0, 0, 1]
    new = chisift.count(sparse.csr_array(np.array([y]).T), y, categorical=True)
    scores = (chisift.load(FOLDER / "implied.counts") + new).score()
    assert (scores.score.tolist(), scores.df.tolist()) == ([8], [1])


@pytest.fixture(scope="module")
def typed(make):
    age = make.FRAME.age
    return make.FRAME.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(age, "D"),
        zoned=pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(age, "h"),
        wait=pd.to_timedelta(age, "s"),
        sure=make.Y > 0,
    )


@pytest.mark.parametrize(
    ("name", "n_columns", "options"),
    [
        ("typed", 7, {"bins": 3}),
        ("mdl", 7, {"bins": "mdl", "nominal": "age"}),
        ("bins", 3, {"missing": "drop"}),
    ],
)
def test_tables_score_and_add_as_if_counted_now(name, n_columns, options, typed, make, reloaded):
    old = chisift.load(FOLDER / f"{name}.counts")
    new = chisift.count(typed.iloc[:, :n_columns], make.Y, **options)
    for found, expected in (
        (old, new),
        (reloaded(old), new),
        (old + new, new + new),
        (new + old, new + new),
    ):
        found, expected = found.score(), expected.score()
        np.testing.assert_allclose(found.score, expected.score, 1e-12)
        assert found.readings == expected.readings
        assert found.ranking.tolist() == expected.ranking.tolist()
        assert (found.pvalue is None) == (name == "mdl")
        if name != "mdl":
            np.testing.assert_allclose(found.pvalue, expected.pvalue, 1e-9)


def test_floats_that_were_cut_at_other_edges_are_refused_with_a_remedy(typed, make):
    other = chisift.count(typed.iloc[:, :3], make.Y, missing="drop", bins={"dose": [1]})
    with pytest.raises(ValueError, match=r"bins of column 'dose' differ\. Count both again"):
        chisift.load(FOLDER / "bins.counts") + other


def test_weights_that_are_not_whole_give_only_textbook_p_values(make):
    old = chisift.load(FOLDER / "weights.counts")
    new = chisift.count(make.X, make.Y, sample_weight=make.Y + 0.5)
    for method in ("chi2", "chi2_docs"):
        scores, expected = old.score(method), new.score(method, exact=False)
        np.testing.assert_allclose(scores.score, expected.score)
        assert scores.pvalue is None
        assert "There are no p-values" in scores.notes[0]
        np.testing.assert_allclose(old.score(method, exact=False).pvalue, expected.pvalue)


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
