"""No guess hides a column, joins levels or rewrites a cell unless all the values prove it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from references import assert_close
from scipy.stats import chi2_contingency

import chisift

N = 300
RNG = np.random.default_rng(0)
SIZE = RNG.permutation(N)
Y = RNG.random(N) < SIZE / N


def scores(column, name="x", method=None, **options):
    return chisift.score(pd.DataFrame({name: column}), Y, method, **options)


def pearson(levels, y=Y):
    return chi2_contingency(pd.crosstab(np.asarray(levels), np.asarray(y)), correction=False)[0]


@pytest.mark.parametrize(
    "levels",
    [
        ["1", "2", "3", "4", "4S"],
        ["1", "2", "2B", "3", "3B"],
        ["1A", "2A", "3A", "3", "4A"],
        ["1E2", "10E1", "2E2", "20E1", "3E1"],
        ["aB3", "Ab3", "AB3", "ab3", "cD1"],
        ["5 kg", "5 g", "6 kg", "6 g", "7 kg"],
    ],
)
def test_codes_that_look_like_numbers_or_slips_stay_apart(levels):
    column = np.array(levels)[SIZE // 60]
    assert_close(scores(column).score, [pearson(column)])


def test_numbers_of_which_some_lack_the_unit_are_not_called_an_identifier():
    column = [f"{n / 4}{' kg' if n % 4 else ''}" for n in SIZE]
    found = chisift.score(pd.DataFrame({"x": column, "other": SIZE % 2}), Y)
    assert "only some of its numbers have a unit" in found.not_ranked["x"]
    assert_close(scores(column, numeric="x").score, scores(SIZE / 4).score)


def test_a_code_among_many_numbers_is_a_level_beside_their_bins():
    column = np.where(SIZE < 30, "40S", (SIZE + 0.5).astype(str))
    assert scores(column).readings == ["10 bins + 1 level"]


@pytest.mark.parametrize("prefix", ["", "$"])
@pytest.mark.parametrize("least", [2, 4])
def test_thousands_and_millions_are_amounts(prefix, least):
    amounts = [float(f"{10 ** (least + each / 50):.3g}") for each in SIZE]
    powers = [int(np.log10(each)) // 3 for each in amounts]
    pairs = zip(amounts, powers, strict=True)
    column = [f"{prefix}{each / 1e3**p:.3g}{['', 'k', 'M', 'B'][p]}" for each, p in pairs]
    assert_close(scores(column).score, scores(amounts, numeric="x").score)


@pytest.mark.parametrize("first", ["1931-01-01", "1950-01-01", "1985-01-01"])
@pytest.mark.parametrize("form", ["%m/%d/%y", "%d/%m/%y", "%d-%b-%y", "%d.%m.%y"])
def test_two_digit_years_keep_their_order(first, form):
    days = pd.Timestamp(first) + pd.to_timedelta(SIZE * 59, "D")
    assert_close(*(scores(each, method="chi2_trend").score for each in (days.strftime(form), days)))
    names = [
        chisift.count(pd.DataFrame({"x": each}), Y).lookup("x")["feature"].tolist()
        for each in (days.strftime(form), days)
    ]
    assert names[0] == names[1]


@pytest.mark.parametrize(
    "form", ["%Y%m%dT%H%M%S", "%Y%m%dT%H%MZ", "%b-%y", "%a %b %d %H:%M:%S +0000 %Y", "%c"]
)
@pytest.mark.parametrize("first", ["1961-01", "2011-01"])
def test_compact_dates_are_dates(form, first):
    months = pd.DatetimeIndex(np.datetime64(first) + SIZE // 2)
    assert_close(scores(months.strftime(form)).score, scores(months).score)


def test_days_of_the_month_are_not_years():
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(SIZE // 5, "D")
    assert scores(days.strftime("%b-%d")).readings == ["60 levels"]


@pytest.mark.parametrize("name", ["copy_number", "Seed number", "NO", "Index", "key", "row", "#"])
def test_a_name_that_may_mean_a_measurement_hides_nothing(name):
    assert_close(scores(SIZE // 3, name).score, scores(SIZE // 3).score)


@pytest.mark.parametrize("spelt", [lambda n: n, lambda n: n.astype(str), lambda n: n / 1])
@pytest.mark.parametrize("n", [40, N])
def test_row_numbers_run_in_the_order_of_the_rows(spelt, n):
    rows, ranks = np.arange(n) + 1, np.argsort(SIZE[:n]) + 1
    frame = pd.DataFrame({"rows": spelt(rows), "ranks": spelt(ranks)})
    for table in (frame, pa.table(frame)):
        assert list(chisift.score(table, Y[:n]).not_ranked) == ["rows"]
    halves = [chisift.count(frame[at], Y[:n][at]) for at in (slice(n // 2, n), slice(n // 2))]
    assert list(sum(halves).score().not_ranked) == ["rows"]


def test_a_table_of_counts_is_ranked_as_its_rows():
    counties = [f"county{chr(97 + i % 26)}{i // 26}" for i in range(30)]
    lines = pd.DataFrame({"county": counties * 2, "y": [0] * 30 + [1] * 30, "n": SIZE[:60] + 1})[7:]
    rows = lines.loc[lines.index.repeat(lines.n)]
    found = chisift.score(lines, "y", sample_weight="n")
    assert_close(found.score, [pearson(rows.county, rows.y)])
    assert chisift.score(lines, "y", sample_weight="n", weight_type="sampling").not_ranked


def test_no_weight_makes_a_feature_of_a_name_that_is_in_one_line():
    names = [f"person{each}" for each in SIZE]
    assert scores(names, sample_weight=SIZE + 500).not_ranked


@pytest.mark.parametrize("method", [None, "chi2", "chi2_trend"])
def test_a_column_of_lists_is_not_ranked(method):
    frame = pd.DataFrame({"tags": [[each] for each in SIZE], "x": SIZE % 5})
    found = chisift.score(frame, Y, method)
    assert "lists" in found.not_ranked["tags"]
    assert_close(found.score[1:], scores(SIZE % 5, method=method).score)


@pytest.mark.parametrize("labels", [list, np.array, pa.array, pd.Categorical])
def test_an_empty_label_is_no_class(labels):
    with pytest.raises(ValueError, match=r"Missing label \(empty text\) in y at row 3"):
        chisift.count_text(["good", "bad", "fair", "so so"], labels(["a", "b", "a", " "]))


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, lambda X: X.astype(object)])
@pytest.mark.parametrize("stray", [-1, 0.5, np.nan, 4000])
def test_one_value_anywhere_shows_that_an_array_is_not_counts(layout, stray):
    X, y = RNG.poisson(9, (3000, 400)).astype(float), np.arange(3000) % 2
    assert chisift.count(layout(X), y).kind == "matrix"
    X[1777, 333] = stray
    assert chisift.count(layout(X), y).kind == "categories"


@pytest.fixture(scope="module")
def comments():
    """A few comments at the end of a long table, and a few at the top of a column of codes."""
    n, y = 40_000, np.arange(40_000) % 2
    texts = [f"{'awful' if i % 2 else 'great'} item arrived on day {i}" for i in range(60)]
    return pd.DataFrame(
        {
            "comment": [None] * (n - 61) + texts + [None],
            "code": [f"{each} and then some" for each in texts] + ["a", "b"] * (n // 2 - 30),
            "filler": ["x" * 250] * n,
            "y": y,
        }
    )


@pytest.mark.parametrize("container", [lambda X: X, lambda X: X[::-1], pl.LazyFrame])
def test_all_the_rows_decide_what_is_free_text(comments, container):
    features = chisift.score(container(comments), "y").features.tolist()
    assert {name.partition(":")[0] for name in features if ":" in name} == {"comment"}


def test_a_stream_that_cannot_be_read_again_asks_for_its_text_by_name(comments):
    with pytest.raises(ValueError, match=r"text=\['comment'\]"):
        chisift.score(pa.table(comments).to_reader(), "y")
    assert len(chisift.score(pa.table(comments).to_reader(), "y", text=["comment"]).features) > 3


@pytest.mark.parametrize(
    ("X", "y", "options", "other", "settled"),
    [
        ({"a": SIZE % 3}, Y, {"sample_weight": SIZE}, "weight_type", {"weight_type": "frequency"}),
        ({"a": np.arange(3000) % 7}, np.arange(3000) % 30, {}, "label_bins", {"label_bins": 3}),
        (np.c_[SIZE % 3], Y, {}, "method='chi2_categorical'", {"method": "chi2"}),
        (np.c_[SIZE + 1], Y, {}, "method='chi2'", {"method": "chi2_categorical"}),
    ],
)
def test_a_reading_that_no_value_settles_names_the_other(X, y, options, other, settled):
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    for notes in (
        chisift.score(X, y, **options).notes,
        sum(chisift.count(X, y, **options) for _ in "ab").score().notes,
        chisift.Selector(k=1).fit(X, y, **options).notes_,
    ):
        assert other in " ".join(notes)
    assert not chisift.score(X, y, **options, **settled).notes


@pytest.mark.parametrize(("output", "kind"), [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_gives_a_frame_for_a_lazy_one(output, kind):
    lazy = pl.LazyFrame({"size": SIZE / 2, "coin": np.arange(N) % 2})
    found = chisift.Selector(k=1).set_output(transform=output).fit_transform(lazy, Y)
    assert (type(found), found["size"].to_list()) == (kind, (SIZE / 2).tolist())
