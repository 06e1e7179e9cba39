import json

import numpy as np
import pandas as pd
import pytest

import chisift
from chisift.cli import run


@pytest.fixture
def frame(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random, n = np.random.default_rng(0), 400
    is_gold, is_late = random.random((2, n)) < 0.5
    frame = pd.DataFrame(
        {
            "plan": np.where(is_gold, "gold", "basic"),
            "tenure": random.integers(1, 70, n),
            "note": np.char.add(
                np.where(is_gold, "gold ", "my "), np.where(is_late, "late", "box")
            ),
            "late": np.where(is_late, "yes", "no"),
            "left": np.where(is_gold ^ is_late, "left", "stayed"),
        }
    )
    frame.to_csv("notes.csv", index=False)
    frame.drop(columns="note").to_csv("plans.csv", index=False)
    return frame


def test_the_command_agrees_with_the_library(frame, capsys):
    assert run(["pairs", "plans.csv", "--label", "left", "--format", "json"]) == 0
    expected = chisift.pairs(frame.drop(columns="note"), "left").to_dicts()
    assert json.loads(capsys.readouterr().out) == expected


def test_it_prints_draws_and_reports(frame, capsys, tmp_path):
    assert run(["pairs", "plans.csv", "--label", "left", "-n", "1", "--report", "pairs.html"]) == 0
    assert "in 3 pairs" in capsys.readouterr().out
    assert "tenure" not in (tmp_path / "pairs.html").read_text("utf-8")
    assert run(["pairs", "plans.csv", "--label", "left", "-o", "pairs.png"]) == 0
    assert (tmp_path / "pairs.png").read_bytes().startswith(b"\x89PNG")


def test_text_states_its_shortlist(frame, capsys):
    assert run(["pairs", "notes.csv", "--label", "left", "--text", "note", "--shortlist", "3"]) == 0
    assert "3 commonest of the 4 terms" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flags", ["--missing drop", "--bins mdl", "--given plan", "--groups plan", "--method chi2"]
)
def test_options_that_it_cannot_honour_are_refused(frame, capsys, flags):
    assert run(["pairs", "plans.csv", "--label", "left", *flags.split()]) != 0
    assert flags.split()[0] in capsys.readouterr().err


def test_svmlight_measurements_are_a_table(shared, capsys):
    assert run(["pairs", str(shared / "heart_scale"), "--format", "json"]) == 0
    rows = chisift.read(shared / "heart_scale")
    found = [line["score"] for line in json.loads(capsys.readouterr().out)]
    np.testing.assert_allclose(found, chisift.pairs(rows.X.toarray(), rows.y)["score"])
