"""What can be read out of a report's file by someone who unpacks it."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import chisift
from chisift.results.report.page import Heading, write_page
from chisift.results.report.pairs import HeatMap, without_small_classes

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
            + ["Tinyhamlet"] * 3
            + rng.choice(["North", "South"], N - 12).tolist(),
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


def by_class(data):
    """Return the rows of each class that the page holds, for each of its levels or terms."""
    return np.array([np.array(c["results"]["in_class"])[c["resultOf"]] for c in data["classes"]])


DESIGNS = [
    {},
    {"given": "site"},
    {"given": "age"},
    {"groups": np.arange(N) // 3},
    {"sample_weight": 1 + np.arange(N) % 3},
    {"sample_weight": 0.5 + np.arange(N) % 3},
    {"merge": True},
    {"method": "cramers_v"},
    {"method": "gain_ratio", "missing": "drop"},
]


@pytest.mark.parametrize("options", DESIGNS, ids=lambda options: "".join(options))
def test_a_withheld_class_is_in_no_number_on_the_page(unpacked, patients, options):
    """The page is that of the other rows, so nothing in it can depend on those two."""
    options = options | ({} if options.get("given") == "age" else {"bins": {"age": [40, 60]}})
    page, data = unpacked(chisift.score(patients, "diagnosis", **options).report)
    kept = (patients.diagnosis != "kuru").to_numpy()
    others = {k: v[kept] if isinstance(v, np.ndarray) else v for k, v in options.items()}
    _, expected = unpacked(chisift.score(patients[kept], "diagnosis", **others).report)
    assert data["counts"] == pytest.approx(by_class(data).sum(axis=0))
    assert (data["names"], data["counts"]) == (expected["names"], expected["counts"])
    scores = [[row["score"] for row in each["ranked"]] for each in (data, expected)]
    assert scores[0] == pytest.approx(scores[1])
    assert "left out of every number" in page


@pytest.mark.parametrize("method", ["chi2", "chi2_tokens", "chi2_docs"])
def test_nor_is_it_on_a_page_of_terms(unpacked, messages, method):
    labels = ["fraud", *messages.label[1:]]
    pages = [
        unpacked(chisift.count_text(messages.text[n:], labels[n:]).score(method).report)[1]
        for n in (0, 1)
    ]
    assert pages[0]["counts"] == pages[1]["counts"]
    for key in ("score", "log10_p"):
        found, expected = ([row[key] for row in each["ranked"]] for each in pages)
        assert found == pytest.approx(expected, 1e-6)


@pytest.mark.parametrize("given", [None, "site", "age"])
def test_a_withheld_level_cannot_be_had_by_subtraction(unpacked, patients, given):
    known = patients[(patients.diagnosis != "kuru") & (patients.town != "Tinyhamlet")]
    page, data = unpacked(
        chisift.score(known[["town", "site"]], known.diagnosis, given=given and known[given]).report
    )
    left = [len(known) - sum(data["counts"][term] for term in c["terms"]) for c in data["columns"]]
    assert left == [0, 0]
    assert data["counts"][data["names"].index("town = Fiveton | 1 rare level")] == 5 + 4
    assert "the next smallest" in page
    assert "Tinyham" not in page


@pytest.mark.parametrize("cell", ["rare", None])
@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"details": True},
        {"missing": "drop"},
        {"missing": "spread"},
        {"merge": True},
        {"merge": True, "missing": "drop"},
        {"combine": "max"},
        {"combine": "forward"},
    ],
    ids=str,
)
def test_no_number_tells_the_class_of_a_rare_cell(unpacked, cell, is_pickled, options):
    """The odd cell is in a row of one class or of the other, and the two pages are the same."""
    pages = []
    for row in (0, -1):
        scores = chisift.score(with_odd_cell(cell, row), "y", **options)
        pages.append(
            unpacked((pickle.loads(pickle.dumps(scores)) if is_pickled else scores).report)
        )
    assert pages[0] == pages[1]
    is_alone = is_pickled and options.get("combine") == "forward"
    assert ("scores each feature alone" in pages[0][0]) == is_alone


def with_odd_cell(cell, row):
    plan = ["u", "v", "v", "v"] * 22 + ["v", "v", "u"] * 37 + ["u"]
    plan[row] = cell
    return pd.DataFrame({"plan": plan, "sex": ["f", "m"] * 100, "y": ["no"] * 89 + ["yes"] * 111})


def test_no_level_beside_free_text_tells_the_class_of_a_rare_cell(unpacked):
    body = [f"the {'red' if i % 3 else 'blue'} parcel came {i % 20} days late" for i in range(200)]
    frames = (with_odd_cell("rare", row).assign(body=body) for row in (0, -1))
    one, other = (
        unpacked(chisift.score(frame, "y", text="body", combine="forward").report)
        for frame in frames
    )
    assert one == other
    assert "plan = v" in one[1]["names"]


@pytest.mark.parametrize("combine", ["cover", "forward"])
def test_no_order_tells_the_words_of_a_small_class(unpacked, combine):
    texts = [f"{'red' if i % 3 else 'blue'} {'up' if i % 8 < 3 else 'down'}" for i in range(120)]
    y = ["a" if i % 6 < 2 else "b" for i in range(120)]
    pages = []
    for odd in ("red up", "blue down"):
        X = CountVectorizer().fit_transform([*texts, odd])
        pages.append(unpacked(chisift.score(X, [*y, "c"], "chi2_docs", combine=combine).report))
    assert pages[0] == pages[1]


@pytest.fixture
def crossed():
    rng = np.random.default_rng(0)
    age, plan = rng.integers(20, 70, 600), rng.choice(["u", "v"], 600)
    y = rng.random(600) < np.where((age > 64) & (plan == "u"), 0.9, 0.2)
    return pd.DataFrame({"age": age.astype(object), "plan": plan, "y": y})


def test_a_page_of_pairs_names_no_stray_cell(unpacked, crossed):
    crossed.loc[11, "age"] = "ring 07700\n900123"
    found = chisift.pairs(crossed, "y")
    assert "900123" in found["segment"][0]
    assert "900123" not in unpacked(found.report)[0]


@pytest.mark.parametrize("weight", [40, 4000])
def test_a_page_of_pairs_counts_rows_and_not_weights(unpacked, crossed, weight):
    crossed["kind"], weights = "usual", np.ones(600)
    crossed.loc[5:6, ["plan", "kind"]], weights[5:7] = "zzrare", weight
    texts = (
        crossed.kind + np.where(crossed.y, " yes", " no") + np.where(crossed.age > 40, " old", "")
    )
    for X in (crossed.drop(columns="y"), texts.tolist()):
        found = chisift.pairs(X, crossed.y, sample_weight=weights)
        assert "zzrare" not in unpacked(found.report)[0]


def test_no_line_of_a_heat_map_hides_only_a_few_rows():
    rng = np.random.default_rng(0)
    a = rng.integers(0, 5, 900)
    frame = pd.DataFrame({"a": a, "b": np.where(rng.random(900) < 0.8, a, rng.integers(0, 5, 900))})
    found = chisift.pairs(frame, rng.integers(0, 2, 900))._found
    shown, rows = HeatMap.of(found.lines[0], found, has_totals=True), pd.crosstab(frame.a, frame.b)
    assert 0 < np.count_nonzero(rows < 5) < np.isnan(shown.rates).sum() < rows.size
    hidden = np.where(np.isnan(shown.rates), rows, 0)
    assert not {*hidden.sum(axis=0), *hidden.sum(axis=1)} & {1, 2, 3, 4}


@pytest.mark.parametrize("method", ["chi2", "chi2_docs", "chi2_trend"])
@pytest.mark.parametrize("options", [{}, {"sample_weight": 0.5 + np.arange(N) % 3}])
def test_a_matrix_is_scored_without_its_withheld_class_too(unpacked, method, options):
    X, y = np.random.default_rng(0).poisson(2, (N, 4)), np.r_[7, np.arange(N - 1) % 2]
    rest = {name: values[1:] for name, values in options.items()}
    found = unpacked(chisift.score(X, y, method, **options).report)[1]["ranked"]
    expected = unpacked(chisift.score(X[1:], y[1:], method, **rest).report)[1]["ranked"]
    assert [row["score"] for row in found] == pytest.approx([row["score"] for row in expected])


@pytest.mark.parametrize("seed", range(12))
def test_pooling_a_rare_level_leaves_the_other_columns_at_their_scores(unpacked, seed):
    """Whole numbers may be levels under one way of combining classes, and bins under another."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 4, 400)
    frame = pd.DataFrame({f"n{j}": rng.integers(0, 14, 400) for j in range(6)})
    frame["odd"] = ["rare", *["u", "v", "v"] * 133]
    frame["strong"] = np.where(rng.random(400) < 0.5, y % 2, rng.integers(0, 2, 400))
    scores = chisift.score(frame, y, combine="max")
    shown = {row["feature"]: row["score"] for row in unpacked(scores.report)[1]["ranked"]}
    assert shown["strong"] == pytest.approx(scores.score[-1], rel=1e-3)


@pytest.mark.parametrize("cell", ["rare", None])
def test_a_list_that_prints_every_common_level_does_not_tell_the_rest(unpacked, cell):
    counts = chisift.count(with_odd_cell(cell, 0)[["plan", "y"]], "y")
    top = counts.top(1)
    assert sorted(top["feature"]) == ["plan = u", "plan = v"]
    data = unpacked(top.report)[1]
    assert sum(data["counts"]) == 200
    assert "plan = u | 1 rare level" in data["names"]


def test_a_pickled_choice_among_levels_and_terms_has_a_page(unpacked):
    body = [f"the {'red' if i % 3 else 'blue'} parcel came {i % 20} days late" for i in range(200)]
    scores = chisift.score(
        with_odd_cell("u", 0).assign(body=body), "y", None, "forward", text="body"
    )
    page, data = unpacked(pickle.loads(pickle.dumps(scores)).report)
    assert "scores each feature alone" in page
    assert "body: red" in data["names"]


@pytest.mark.parametrize("n_hidden", [1, 3])
def test_expected_rates_do_not_show_where_a_small_class_is(crossed, n_hidden):
    crossed["age"], crossed["y"] = crossed.age > 64, crossed.y.astype(str)
    crossed.loc[: n_hidden - 1, "y"] = "tiny"
    maps = []
    for frame in (crossed, crossed[n_hidden:]):
        found = without_small_classes(chisift.pairs(frame, "y")._found)
        maps.append(HeatMap.of(found.lines[0], found, has_totals=True))
    assert maps[0].label == maps[1].label
    np.testing.assert_allclose(maps[0].expected, maps[1].expected, rtol=1e-6)


@pytest.mark.parametrize("hidden", [[0], [0, 1, 2], [3, 4, 5, 6]])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(600) % 2])
def test_a_page_of_pairs_has_the_tests_of_the_other_classes(unpacked, crossed, hidden, weights):
    crossed = crossed.assign(age=crossed.age > 64, y=crossed.y.astype(str), odd=crossed.index % 3)
    crossed.loc[hidden, "y"] = "tiny"
    shown, wanted = (
        unpacked(
            chisift.pairs(
                frame, "y", sample_weight=None if weights is None else weights[frame.index]
            ).report
        )[1]["rows"]
        for frame in (crossed, crossed.drop(hidden))
    )
    assert len(shown) == 3
    assert shown == wanted


def test_a_page_of_pairs_with_one_class_left_says_why_it_is_empty(unpacked, crossed):
    page, data = unpacked(
        chisift.pairs(
            pd.DataFrame({"a": crossed.index % 2, "b": crossed.index // 2 % 2}), crossed.index < 4
        ).report
    )
    assert data["rows"] == []
    assert "cannot be tested without them" in page
