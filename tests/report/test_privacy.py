"""What can be read out of a report's file by someone who unpacks it."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

import chisift
from chisift.report.page import Heading, write_page

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

N = 300
PHONES = [f"0700{i:06}" for i in range(60)]


@pytest.fixture
def patients():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "name": [f"Surname{i}x" for i in range(N)],
            "number": [f"ID-{7000 + i}" for i in range(N)],
            "town": ["Tinyham"] * 4
            + ["Fiveton"] * 5
            + rng.choice(["North", "South"], N - 9).tolist(),
            "age": rng.uniform(20, 90, N),
            "site": rng.choice(["p", "q"], N),
            "diagnosis": rng.choice(["flu", "gout"], N),
        }
    )
    table.loc[[20, 21], "diagnosis"] = "kuru"
    return table


@pytest.fixture
def messages():
    """Twelve common words mark each class, so that no list prints a telephone number."""
    rng = np.random.default_rng(0)
    labels = np.array(["ham", "spam"] * (N // 2))
    texts = [
        " ".join(f"{label}{letter}" for letter in "abcdefghijkl" if rng.random() < 0.6) + " call"
        for label in labels
    ]
    for i, phone in enumerate(PHONES):
        texts[i] += f" {phone}" * 7
    return pd.DataFrame({"text": texts, "label": labels, "site": rng.choice(["p", "q"], N)})


def phones_in(page):
    return set(re.findall(r"0700\d{6}", page))


@pytest.mark.parametrize("flags", ["", "--given site", "--combine forward", "--nominal name"])
def test_a_table_gives_away_no_row(unpacked, patients, tmp_path, flags):
    patients.to_csv(tmp_path / "a.csv", index=False)
    page, data = unpacked(f"rank --label diagnosis {flags}", tmp_path / "a.csv")
    assert not re.findall("Surname|ID-7|Tinyham|kuru", page)
    assert "town = Fiveton" in data["names"]
    assert min(data["counts"]) == 5
    assert re.search(r"withholds .* and 1 class of fewer than 5 rows", page)


def test_lists_of_levels_name_no_identifier(unpacked, patients):
    counts = chisift.count(patients[["name", "town"]], patients.diagnosis, categorical=True)
    assert "Surname" not in unpacked(counts.top().report)[0]


def test_a_bin_of_few_rows_gives_away_no_edge(unpacked):
    frame = pd.DataFrame({"salary": 1000.25 + 111 * np.arange(24)})
    page, data = unpacked(chisift.score(frame, [0, 1] * 12, "chi2_categorical").report)
    assert data["names"] == []
    assert "withholds 10 levels" in page


@pytest.mark.parametrize(
    "flags",
    ["", "--given site", "--overall", "--method chi2_tokens --direction both", "--ngrams 2"],
)
def test_texts_give_away_no_rare_term_and_no_passage(unpacked, messages, tmp_path, flags):
    messages.to_csv(tmp_path / "a.csv", index=False)
    page, data = unpacked(f"rank --text text --label label {flags}", tmp_path / "a.csv")
    assert phones_in(page) == set()
    assert "passages" not in data
    assert "call" in data["names"]
    assert re.search(r"withholds [\d,]+ terms of fewer than 5 rows.*--passages", page)


def test_a_page_with_passages_says_that_it_quotes(unpacked, messages):
    top = chisift.count_text(messages.text, messages.label).top()
    page, data = unpacked(partial(top.report, texts=messages.text, labels=messages.label))
    assert "This page quotes the data" in page
    assert data["passages"]
    assert phones_in(page) == set(PHONES)


def test_the_rare_terms_that_are_printed_are_the_only_ones(unpacked, messages):
    top = chisift.count_text(messages.text, messages.label).top(15)
    assert phones_in(unpacked(top.report)[0]) == phones_in(" ".join(top["feature"])) != set()


@pytest.mark.parametrize("weights", [np.full(N, 9), np.r_[np.full(60, 5.0), np.full(N - 60, 1e-3)]])
def test_a_weight_is_not_a_row(unpacked, messages, weights):
    counts = chisift.count_text(messages.text, messages.label, sample_weight=weights)
    assert phones_in(unpacked(counts.top(3).report)[0]) == set()


@pytest.mark.parametrize("weight", [1e-3, 9])
def test_weights_withhold_no_common_term(unpacked, messages, weight):
    counts = chisift.count_text(messages.text, messages.label, sample_weight=np.full(N, weight))
    assert len(unpacked(counts.top(1).report)[1]["names"]) == 25


def test_a_lookup_prints_no_list_and_so_the_page_has_no_rare_term(unpacked, messages):
    texts = [f"call {phone}" for phone in PHONES]
    counts = chisift.count_text(texts, messages.label[:60])
    assert phones_in(unpacked(counts.lookup(["call", PHONES[7]]).report)[0]) == {PHONES[7]}


def test_a_heavy_row_does_not_name_its_class_or_its_level(unpacked, patients):
    weights = np.where((patients.diagnosis == "kuru") | (patients.town == "Tinyham"), 50, 1)
    X, y = patients[["town", "site"]], patients.diagnosis
    page, _ = unpacked(chisift.score(X, y, "chi2_categorical", sample_weight=weights).report)
    assert not re.findall("Tinyham|kuru", page)


def test_an_occurrence_is_not_a_row(unpacked, messages):
    from sklearn.feature_extraction.text import CountVectorizer

    X = (vectorizer := CountVectorizer()).fit_transform(messages.text)
    scores = chisift.score(X, messages.label, feature_names=vectorizer.get_feature_names_out())
    page, data = unpacked(scores.report)
    assert phones_in(page) == set()
    assert "call" in data["names"]


def test_a_common_stem_does_not_show_a_rare_spelling(unpacked, messages):
    texts = messages.text + (
        ["", " hoping"] + [" hopefulness" * 9] + [" hope"] * 5 + [""] * (N - 8)
    )
    page, data = unpacked(chisift.count_text(texts, messages.label, stem="english").top().report)
    assert "hopefulness" not in page
    assert "hope" in data["names"]


def test_messages_and_the_command_keep_their_examples_back(unpacked):
    heading = Heading(
        summary=["Read a.csv."],
        notes=["Column 'pay' is read as categories, since \"O'Neil's\" isn't a number."],
        warnings=[
            "'Smith' and 'smith' in 'town' differ only in a letter's case.",
            "It has 'Smithers, cut sh",
        ],
        command="chisift rank --lookup Smith --scheduler=tcp://me:secret@host a.csv",
        public={"town"},
    )
    page, _ = unpacked(lambda path: write_page(path, "page.html", heading, {"facts": {}}, {}))
    assert not re.findall("(?i)Neil|Smith|secret", page)
    assert "Column 'pay' is read as categories, since … isn't a number." in page
    assert "… and … in 'town' differ only in a letter's case." in page
