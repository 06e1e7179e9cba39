"""The files in v3/ are never written again: every release must read them as they are."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import chisift
from chisift.files.stored import format_3

FOLDER = Path(__file__).parent / "v3"
Y = np.arange(24) % 2
TEXTS = [
    f"order {['refunds', 'thanks', 'refunded', 'thanked', 'refunding', 'thankful'][i % 6]}"
    for i in range(24)
]
X = np.c_[Y + np.arange(24) % 3, np.arange(24) % 5]
FRAME = pd.DataFrame(
    {
        "dose": np.arange(24) / 7 + Y,
        "plan": pd.Categorical(np.where(X[:, 0] > 1, "full", "basic"), ["full", "basic"], True),
        "day": np.datetime64("2024-01-01") + X[:, 1],
        "note": TEXTS,
    }
)
MAKERS = {
    "groups.counts": lambda: chisift.count(sparse.csr_array(X), Y, groups=np.arange(24) % 8),
    "stems.counts": lambda: chisift.count_text(TEXTS, Y, stem="english", sample_weight=Y + 1),
    "sampling.counts": lambda: chisift.count(
        FRAME.iloc[:, :3], Y, bins=3, sample_weight=X[:, 1] + 0.5
    ),
    "strata.counts": lambda: chisift.count(
        FRAME,
        Y,
        text=["note"],
        bins={"dose": [2]},
        given=np.where(np.arange(24) < 10, "north", "south"),
    ),
    "families.selector": lambda: chisift.TextSelector(k=2, families=True).fit(TEXTS, Y),
    "table.selector": lambda: chisift.TableSelector(k=3, text=["note"]).fit(FRAME, Y),
}


def answers(stored):
    if isinstance(stored, chisift.Counts):
        scores = stored.score()
        return [scores.features.tolist(), scores.score.round(9).tolist()]
    reduced = stored.transform(TEXTS if isinstance(stored, chisift.TextSelector) else FRAME)
    return [stored.get_feature_names_out().tolist(), reduced.toarray().sum(axis=0).tolist()]


@pytest.mark.parametrize("name", MAKERS)
def test_a_file_and_a_pickle_answer_as_they_did(name):
    expected = json.loads((FOLDER / "answers.json").read_text())[name]
    assert answers(chisift.load(FOLDER / name)) == expected
    assert answers(pickle.loads((FOLDER / "all.pickle").read_bytes())[name]) == expected


@pytest.mark.parametrize("n_bits", [0, 40])
def test_counts_whose_rounding_may_hide_a_cluster_say_so(n_bits, monkeypatch, tmp_path):
    def as_if_rounded(table, check=format_3._may_hide_a_cluster):
        return check(table | {"dropped_bits": np.array([n_bits, 0, 0], np.uint8)})

    monkeypatch.setattr(format_3, "_may_hide_a_cluster", as_if_rounded)
    chisift.load(FOLDER / "sampling.counts").save(tmp_path / "again")
    notes = chisift.load(tmp_path / "again").score().notes
    assert any("too coarse: count the rows again" in note for note in notes) == bool(n_bits)
