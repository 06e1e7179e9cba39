"""A fitted selector before a booster, on rows as a service gets them, and without chisift."""

import datetime
import decimal
import doctest
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from lightgbm import LGBMClassifier
from onnxruntime import InferenceSession
from scipy import sparse
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import chisift
from chisift import TableSelector, TextSelector
from chisift.selection import indicators

N = 900


@pytest.fixture(scope="module")
def orders():
    """Every column has an effect, and `size` and `plan` have one together."""
    random = np.random.default_rng(0)

    def with_gaps(cells):
        return pd.Series(cells).mask(random.random(N) < 0.1)

    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(0, 900, N), "D")
    words = random.choice(["my", "the", "order", "was", "late", "box", "refund", "Thanks"], (N, 6))
    frame = pd.DataFrame(
        {
            "body": with_gaps(list(map(" ".join, words))),
            "plan": with_gaps(random.choice(["basic", "Plus", "gold star"], N)),
            "gene": random.choice(["AA", "Aa", "aa"], N),
            "size": pd.Categorical(random.choice([*"SML"], N), [*"SML"], ordered=True),
            "is_new": random.random(N) < 0.4,
            "tenure": random.integers(1, 60, N),
            "zip": random.choice([94110, 10001, 60614, 73301], N),
            "spend": with_gaps(random.lognormal(3, 1, N).round(2)),
            "joined": with_gaps(day),
            "seen": (day + pd.to_timedelta(random.integers(0, 86400, N), "s")).tz_localize(
                "+02:00"
            ),
            "unused": 1,
        }
    )
    effects = [
        frame["body"].str.contains("refund", na=False),
        (frame["plan"] == "basic") ^ (frame["size"] == "L"),
        frame["plan"].isna(),
        frame["gene"] == "Aa",
        frame["is_new"],
        frame["tenure"] <= 12,
        frame["zip"] == 60614,
        frame["spend"] > 30,
        frame["spend"].isna(),
        frame["joined"] > "2021-06-01",
    ]
    return frame, (total := np.sum(effects, axis=0) + random.normal(0, 0.5, N)) > np.median(total)


@pytest.fixture(scope="module")
def selector(orders):
    """It has every candidate."""
    return TableSelector(method="chi2_docs", percentile=100, pairs=True, sparse_output=False).fit(
        *orders
    )


def as_json(frame):
    return json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))


# Before a booster


@pytest.mark.parametrize("sparse_output", [True, False])
def test_a_table_before_lightgbm(orders, sparse_output):
    step = TableSelector(k=20, dtype=np.float32, sparse_output=sparse_output)
    model = make_pipeline(step, LGBMClassifier(n_estimators=30, verbose=-1)).fit(*orders)
    assert model.score(*orders) > 0.8
    assert model.predict(as_json(orders[0][:5])).tolist() == model.predict(orders[0][:5]).tolist()


def test_texts_before_lightgbm():
    texts, y = ["refund me", "thank you", "refund now", "thank you all"] * 50, [1, 0] * 100
    model = make_pipeline(TextSelector(k=3, dtype=np.float32), LGBMClassifier(verbose=-1))
    assert model.fit(texts, y).predict(["a refund", "thank you"]).tolist() == [1, 0]


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_table_before_scikit_learns_booster(orders, output):
    step = TableSelector(k=20, sparse_output=False)
    model = make_pipeline(step, HistGradientBoostingClassifier(max_iter=30))
    assert clone(model.set_output(transform=output)).fit(*orders).score(*orders) > 0.8


def test_a_frame_has_the_names_and_the_index(orders, tmp_path):
    frame, y = orders[0][::-1], orders[1][::-1]
    step = TableSelector(k=4, sparse_output=False, dtype=bool).set_output(transform="pandas")
    for got in (step.fit_transform(frame, y), step.transform(frame)):
        assert list(got) == step.get_feature_names_out().tolist()
        assert got.index.equals(frame.index)
        assert set(got.dtypes) == {np.dtype(bool)}
    step.set_output(transform="polars").save(tmp_path / "step")
    assert isinstance(chisift.load(tmp_path / "step").transform(frame), pl.DataFrame)
    assert step.transform(as_json(frame)[0]).shape == (1, 4)


def test_a_sparse_matrix_is_no_frame(orders):
    step = TableSelector(k=4).fit(*orders)
    with sklearn.config_context(transform_output="pandas"):
        assert sparse.issparse(step.transform(orders[0]))
    with pytest.raises(ValueError, match="Use sparse_output=False"):
        step.set_output(transform="pandas").transform(orders[0])


@pytest.mark.parametrize("dtype", [np.float32, "float64", bool, np.uint8, np.int64])
@pytest.mark.parametrize("kind", [TextSelector, TableSelector])
def test_every_route_gives_the_type(orders, kind, dtype, tmp_path):
    X, y = orders if kind is TableSelector else (orders[0]["body"].fillna("").tolist(), orders[1])
    step, want = kind(k=5, dtype=dtype), kind(k=5).fit_transform(X, y).toarray().astype(dtype)
    fitted = step.fit_transform(X, y)
    step.save(tmp_path / "step")
    stored = chisift.load(tmp_path / "step"), pickle.loads(pickle.dumps(step))
    for got in (fitted, step.transform(X), *(each.transform(X[:1]) for each in stored)):
        got.check_format()
        np.testing.assert_array_equal(got.toarray(), want[: got.shape[0]], strict=True)


@pytest.mark.parametrize("dtype", [str, "float16", None, "big", complex])
def test_a_type_that_cannot_hold_counts_is_refused_before_fitting(dtype):
    with pytest.raises(ValueError, match="dtype must be float32"):
        TextSelector(dtype=dtype).fit(["aa", "bb"] * 2, [0, 1] * 2)


def test_a_count_never_wraps_around():
    step = TextSelector(k=2, dtype=np.int8).fit(["aa", "bb"] * 2, [0, 1] * 2)
    with pytest.raises(ValueError, match=r"200 times.*int8.*binary=True"):
        step.transform(["aa " * 200])


def test_single_rows_share_nothing():
    step = TextSelector(k=2).fit(["aa", "bb"] * 2, [0, 1] * 2)
    first, second = step.transform(["aa aa"]), step.transform(["bb"])
    first.resize(1, 3)
    first.data[:] = 7
    assert sparse.vstack([second, step.transform(["aa"])]).toarray().tolist() == [[0, 1], [1, 0]]


# New rows


@pytest.mark.parametrize("n", [0, 1, 7, 300])
@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.iloc[:, ::-1].drop(columns="unused").assign(more=0),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.to_dict("list"),
        lambda frame: frame.to_dict("series"),
        as_json,
        lambda frame: iter(as_json(frame)),
        lambda frame: pa.table(frame).to_pylist(),
        lambda frame: pl.from_pandas(frame.assign(seen=frame["seen"].dt.tz_convert("UTC"))),
    ],
)
@pytest.mark.filterwarnings("error")
def test_every_form_of_rows_gives_the_matrix_of_training(orders, selector, form, n):
    want = selector.transform(orders[0])[:n]
    np.testing.assert_array_equal(selector.transform(form(orders[0][:n])), want, strict=True)


def test_transform_gives_the_matrix_of_fit(orders, selector):
    np.testing.assert_array_equal(
        selector.transform(orders[0]), clone(selector).fit_transform(*orders)
    )


def test_one_row_is_a_dict_or_a_series(orders, selector):
    want = selector.transform(orders[0])
    for i, row in enumerate(as_json(orders[0][:50])):
        np.testing.assert_array_equal(selector.transform(row), want[[i]])
        np.testing.assert_array_equal(selector.transform(orders[0].iloc[i]), want[[i]])


def prices_in_every_form(cents, scale):
    exact = [decimal.Decimal(int(each)) / 100 for each in cents]
    table = pa.table({"price": pa.array(exact, pa.decimal128(30, scale))})
    frames = pd.DataFrame({"price": cents / 100}), pd.DataFrame({"price": exact})
    return [*frames, table, pl.from_arrow(table)]


@pytest.mark.parametrize("scale", [2, 4, 6, 18])
@pytest.mark.parametrize("amounts", [range(-20, 100), (35, 57, 69, 81, 91)], ids=["many", "few"])
def test_a_decimal_is_the_number_that_its_digits_spell(amounts, scale):
    cents = np.repeat(amounts, 20)
    forms, y = prices_in_every_form(cents, scale), cents % 3
    fitted = [TableSelector("all", sparse_output=False).fit(X, y) for X in forms]
    assert [each.rules_ for each in fitted] == [fitted[0].rules_] * len(forms)
    want = fitted[0].transform(forms[0])
    for X in (*forms, forms[2].to_pylist()):
        np.testing.assert_array_equal(fitted[0].transform(X), want)
        np.testing.assert_array_equal(fitted[0].transform(X[:99]), want[:99])


ODD_CELLS = [
    *(None, np.nan, pd.NA, pd.NaT, "", " ", "NA", "-", "n/a", "None", "soon", "é", "\0", "a\ud83d"),
    *(0, -0.0, 1, 12, 12.0, "12", "012", " 12 ", "1e1", "+12", "12.", ".5", "1,200", "$31", "60 g"),
    *(True, "True", "true", "yes", np.True_, np.int8(3), np.float32(30.1), 2**70, "inf", -np.inf),
    *(60614, "60614", 60614.0, "60614.0", decimal.Decimal("30.5")),
    *("basic", "BASIC", " basic", "basic.", "gold  star", "Aa", "aA", "AA ", "L", "l", "Refund!"),
    *("2021-07-01", "2021-13-01", "7/1/2021", "2021-07-01T10:00:00Z", "2021-07-01 10:00", "06:07"),
    *(datetime.date(2021, 7, 1), datetime.datetime(2020, 1, 2, 3), np.datetime64("2021-07-01")),
    *(pd.Timestamp("2021-07-01", tz="Asia/Tokyo"), datetime.time(6), datetime.timedelta(1)),
    *([1, 2], {"a": 1}),
]


def heard(selector, X):
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        return selector.transform(X).tolist(), {str(each.message) for each in said}


@pytest.mark.parametrize("cell", ODD_CELLS, ids=repr)
def test_a_few_rows_are_read_as_many_are(orders, selector, cell, monkeypatch):
    rows = [dict.fromkeys(orders[0], cell)]
    few = [heard(selector, rows) for _ in range(2)]  # the second time, the cell is remembered
    monkeypatch.setattr(indicators, "MOST_ROWS", -1)
    assert few == [heard(selector, rows)] * 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("copies", [1, 3])
def test_a_row_does_not_depend_on_the_others_in_its_batch(orders, selector, copies):
    rows = [dict.fromkeys(orders[0], cell) for cell in ODD_CELLS]
    want = np.vstack([selector.transform([row]) for row in rows] * copies)
    wrong = (selector.transform(rows * copies) != want).nonzero()
    names = selector.get_feature_names_out()
    assert [((ODD_CELLS * copies)[i], names[j]) for i, j in zip(*wrong, strict=True)] == []


@pytest.mark.parametrize("n", [1, 200])
@pytest.mark.parametrize(
    ("column", "cell", "said"),
    [
        ("spend", "lots", "'spend', 'lots' at row 0 is not a number"),
        ("spend", "60 g", "'spend', '60 g' at row 0 is not a number"),
        ("spend", "2021-07-01", "'spend', '2021-07-01' at row 0 is not a number"),
        ("joined", "soon", "'joined', 'soon' at row 0 is not a date"),
        ("joined", 3, "'joined', '3' at row 0 is not a date"),
        ("plan", ["basic"], "'plan', a cell holds lists"),
        ("body", {"a": "refund"}, "'body', a cell holds lists"),
    ],
)
def test_a_cell_that_cannot_be_read_is_missing_and_named(orders, selector, column, cell, said, n):
    (row,) = as_json(orders[0][:1])
    with pytest.warns(UserWarning, match=said):
        got = selector.transform([row | {column: cell}] * n)
    np.testing.assert_array_equal(got, selector.transform([row | {column: None}] * n))


@pytest.mark.filterwarnings("error")
def test_a_word_that_training_had_among_numbers_is_read_and_not_stored(tmp_path):
    cells = [str(i % 97) for i in range(2000)] + ["refused"] * 30 + ["a secret"]
    step = TableSelector(k=2).fit(pd.DataFrame({"age": cells}), [c > "8" for c in cells])
    step.save(tmp_path / "step")
    for each in (step, chisift.load(tmp_path / "step")):
        assert each.transform({"age": ["refused", "a secret"]}).shape == (2, 2)
    assert b"secret" not in pickle.dumps(step)


def test_a_key_that_some_rows_lack_is_missing_there(orders, selector):
    first, second = as_json(orders[0][:2])
    with pytest.warns(UserWarning, match="1 of the rows lack 'spend'"):
        got = selector.transform([first, {k: v for k, v in second.items() if k != "spend"}])
    np.testing.assert_array_equal(got, selector.transform([first, second | {"spend": None}]))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"A": 1, "b": 2}, r"lacks 1 of the columns that the features use: \['a'\]"),
        ([{"b": 2}], r"lacks 1 .*\['a'\]"),
        (pd.DataFrame({"b": [2]}), r"lacks 1 .*\['a'\]"),
        ({"a": [1, 2], "b": [1]}, "from 1 to 2 cells"),
        ([{"a": 1, "b": 2}, [1, 2]], "Some rows of X are dicts"),
        ({"a": {0: 1}, "b": {0: 2}}, r"to_dict\('records'\)"),
        ('{"a": 1, "b": 2}', "json.loads"),
        (np.ones(3), r"reshape\(1, -1\)"),
        (np.ones((1, 2)), "Give the columns of training"),
    ],
)
def test_bad_rows(X, message):
    frame = pd.DataFrame({"a": [0, 1] * 20, "b": [0, 0, 1, 1] * 10, "c": 1})
    with pytest.raises(ValueError, match=message):
        TableSelector(k=2).fit(frame, frame["a"] + frame["b"]).transform(X)


def of_first(cells, dtype=object, **options):
    """Return a selector whose one feature is the first of some cells."""
    frame = pd.DataFrame({"c": pd.Series(cells * 100, dtype=dtype)})
    y = np.arange(len(frame)) % len(cells) == 0
    return TableSelector(k=1, sparse_output=False, **options).fit(frame, y)


@pytest.mark.parametrize("n", [1, 200])
@pytest.mark.parametrize(
    ("trained", "same", "others"),
    [
        ([2.0, 1.0, "4+"], [2, 2.0, "2", "2.0"], [1, "02"]),
        ([10, 20, 30], [10, 10.0, "10", "10.0"], [20.0, "010"]),
        ([True, False, None], [True, "True", "true", 1, 1.0], [False, 0]),
        (["10", "10.0", "20"], ["10"], ["10.0"]),
        (["true", "1.0", "b"], ["true"], ["1.0", "1"]),
        (["1.1", "1.2", "b"], ["1.1", 1.1], ["1.10"]),
    ],
)
def test_a_level_may_change_its_type(trained, same, others, n, by_the_manual):
    step = of_first(trained, nominal=["c"])
    rows, want = [{"c": cell} for cell in same + others], [[1]] * len(same) + [[0]] * len(others)
    assert step.transform(rows * n).tolist() == want * n
    assert by_the_manual(step, rows) == want


@pytest.mark.parametrize("n", [1, 200])
@pytest.mark.filterwarnings("error")
def test_a_duration_may_be_written_as_a_clock(n):
    step = of_first([datetime.timedelta(hours=h) for h in (3, 5, 30)], "m8[us]")
    cells = [datetime.timedelta(hours=3), "3:00:00", "0 days 03:00:00", "5:00:00", "n/a"]
    assert step.transform({"c": cells * n}).ravel().tolist() == [1, 1, 1, 0, 0] * n


@pytest.mark.parametrize(
    ("trained", "cell", "said"),
    [
        (["12/25/2021", "12/26/2021", "12/27/2021"], "25/12/2021", "day and month in another"),
        (["12.5", "13.5", "14.5"], "12,5", "another decimal mark"),
        (["12,5", "13,5", "14,5"], "12.5", "another decimal mark"),
    ],
)
def test_a_feed_that_changes_its_notation_is_noticed(trained, cell, said):
    with pytest.warns(UserWarning, match=f"'c'.*{cell}.*{said}"):
        assert of_first(trained).transform({"c": cell}).tolist() == [[1]]


def test_names_may_be_numbers():
    frame = pd.DataFrame({2020: [1, 2] * 20, "a": "x"})
    step = TableSelector(k=1, sparse_output=False).fit(frame, [0, 1] * 20)
    for rows in (frame.to_dict("records"), frame.to_dict("list")):
        np.testing.assert_array_equal(step.transform(rows), step.transform(frame))


def test_a_dict_needs_names_in_training():
    step = TableSelector(k=1).fit(np.c_[[0, 1] * 20], [0, 1] * 20)
    assert step.rules_[0]["conditions"][0]["column"] == 0
    with pytest.raises(ValueError, match="had no column names"):
        step.transform({"x0": 1})


# Without chisift


@pytest.fixture(scope="module")
def by_the_manual(request):
    """Apply a selector's rules by the very lines that the manual gives."""
    page, names = (request.config.rootpath / "docs/serving.md").read_text("utf-8"), {}
    for example in doctest.DocTestParser().get_examples(page):
        if example.source.startswith(("import re", "from datetime", "def ")):
            exec(example.source, names)

    def matrix(selector, rows):
        rules = json.loads(json.dumps(selector.rules_, allow_nan=False))
        assert [rule["name"] for rule in rules] == selector.get_feature_names_out().tolist()
        return [[names["feature"](rule, row) for rule in rules] for row in rows]

    return matrix


def test_the_rules_give_the_selectors_matrix(orders, selector, by_the_manual):
    rows = as_json(orders[0]) + as_json(orders[0][:50].assign(plan="new", zip=5, spend=1e9))
    np.testing.assert_array_equal(by_the_manual(selector, rows), selector.transform(rows))
    assert any(len(rule["conditions"]) == 2 for rule in selector.rules_)
    kinds = {each["type"] for rule in selector.rules_ for each in rule["conditions"]}
    assert kinds == {"text", "level", "cased level", "number", "date"}


@pytest.mark.parametrize("options", [{"binary": True}, {"nominal": ["plan"]}, {"bins": 3}])
def test_the_rules_follow_the_options(orders, by_the_manual, options):
    step = TableSelector(method="chi2_docs", percentile=100, **options).fit(*orders)
    got = by_the_manual(step, as_json(orders[0]))
    np.testing.assert_array_equal(got, step.transform(orders[0]).toarray())


@pytest.mark.parametrize(
    "cells",
    [
        ["New  York.", "Boston", "Austin"],
        [".", "a", "bb"],
        [" ", "aa", "bb"],
        ["Refused", *range(30)],
        [*range(30), "refused"],
    ],
)
def test_the_rules_read_untidy_levels_and_words_among_numbers(cells, by_the_manual):
    step, rows = of_first(cells), [{"c": cell} for cell in cells]
    assert by_the_manual(step, rows) == step.transform(rows).tolist()


def test_times_and_durations_are_in_seconds(by_the_manual):
    seconds = np.arange(0, 80_000, 100)
    wait = pd.to_timedelta(seconds[::-1], "s")
    frame = pd.DataFrame({"at": pd.to_datetime(seconds, unit="s").time, "wait": wait})
    step = TableSelector(method="chi2_docs", percentile=100).fit(frame, seconds > 30_000)
    rows = [{"at": a, "wait": b} for a, b in zip(seconds, seconds[::-1], strict=True)]
    np.testing.assert_array_equal(by_the_manual(step, rows), step.transform(frame).toarray())


@pytest.mark.parametrize(
    ("name", "label"),
    [("telco.csv", "Churn"), ("bank.parquet", "y"), ("airline.parquet", "airline_sentiment")],
)
def test_the_rules_serve_real_tables(shared, by_the_manual, name, label):
    is_csv = name.endswith("csv")
    frame = pd.read_csv(shared / name, na_values=" ") if is_csv else pd.read_parquet(shared / name)
    frame = frame.sample(3000, random_state=0)
    frame = frame[frame.map(lambda cell: str(cell).isascii()).all(axis=1)]
    step = TableSelector(k=80, pairs=True).fit(frame[:2000], label)
    new = frame[2000:]
    np.testing.assert_array_equal(by_the_manual(step, as_json(new)), step.transform(new).toarray())


@pytest.fixture(scope="module")
def questions(shared):
    frame = pd.read_parquet(shared / "banking.parquet").sample(2000, random_state=0)
    frame = frame[frame["text"].map(str.isascii)]
    return frame["text"].tolist(), frame["label"].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"ngram_range": (1, 3)},
        {"ngram_range": (2, 3)},
        {"lowercase": False, "binary": True},
        {"stop_words": "english"},
    ],
)
def test_a_count_vectorizer_and_its_onnx_give_the_selectors_matrix(questions, options):
    texts, y = questions
    step = TextSelector(k=300, **options).fit(texts[:1500], y[:1500])
    vectorizer, want = (
        CountVectorizer(vocabulary=step.vocabulary_, **options),
        step.transform(texts),
    )
    assert (vectorizer.fit_transform(texts) != want).nnz == 0
    grams = {tuple(term.split()): j for term, j in step.vocabulary_.items()}
    sizes = min(map(len, grams)), max(map(len, grams))
    vectorizer.set_params(vocabulary=grams, ngram_range=sizes).fit([])
    column, pattern = np.array(texts)[:, None], {"tokenexp": r"\w\w+", "locale": "C"}
    model = to_onnx(vectorizer, column, options=pattern)
    (got,) = InferenceSession(model.SerializeToString()).run(None, {"X": column})
    np.testing.assert_array_equal(got, want.toarray())


@pytest.mark.parametrize("options", [{"stem": "english"}, {"families": True}])
def test_stems_and_families_are_beyond_a_count_vectorizer(questions, options):
    step = TextSelector(k=300, **options).fit(*questions)
    plain = CountVectorizer(vocabulary=step.vocabulary_).transform(questions[0])
    assert plain.sum() < step.transform(questions[0]).sum()
