"""What a column is taken for when nobody says: a measurement, levels or an identifier."""

import numpy as np
import pandas as pd
import pytest
from references import assert_close
from sklearn.datasets import load_iris

import chisift

RNG = np.random.default_rng(0)
SIZE = RNG.permutation(60)
Y = SIZE >= 27
NUMBERS = (SIZE - 5) * 53.25
DAYS = pd.Timestamp("2023-05-01") + pd.to_timedelta(SIZE, "D")


def scores(column, name="x", **options):
    return chisift.score(pd.DataFrame({name: column}), Y, **options)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    "column",
    [
        *(
            list(map(form.format, NUMBERS))
            for form in ("{}", "${:,.2f}", "{:.2f}%", "{} kg", "{:.4e}", " {} ", "{:,.2f} €")
        ),
        list(map(german, NUMBERS)),
        [str(each).replace("5", "５") for each in NUMBERS],
        [f"({-each:,.2f})" if each < 0 else f"{each:,.2f}" for each in NUMBERS],
        np.where(SIZE == 59, np.inf, np.where(SIZE == 0, -np.inf, NUMBERS)),
        *(DAYS.strftime(form) for form in ("%F", "%m/%d/%Y", "%d/%m/%Y", "%d-%b-%y", "%d.%m.%Y")),
        DAYS.strftime("%F 06:07:00 -0800"),
        [f"{6 + each // 7:02}:{each % 7:02}" for each in SIZE],
    ],
    ids=lambda column: str(column[1]),
)
def test_a_measurement_is_one_however_it_is_written(column):
    assert_close(scores(column).score, scores(NUMBERS).score)


@pytest.mark.parametrize("stray", ["#DIV/0!", "-", ".", "None", " ", "NA"])
def test_a_placeholder_among_numbers_is_missing(stray):
    expected = scores(np.where(SIZE == 9, np.nan, NUMBERS)).score
    assert_close(scores(np.where(SIZE == 9, stray, NUMBERS.astype(str))).score, expected)


@pytest.mark.parametrize(
    ("column", "option"),
    [
        ([f"{each % 12 + 1}/{each // 12 + 1}/2023" for each in SIZE], {"dayfirst": True}),
        (
            [f"{each + 1}.{each + 100}" if each > 9 else str(each + 900) for each in SIZE],
            {"decimal": ","},
        ),
    ],
)
def test_a_column_that_reads_in_two_ways_names_the_option_that_settles_it(column, option):
    (name,) = option
    assert name in scores(column).not_ranked["x"]
    assert_close(scores(column, **option).score, scores(NUMBERS).score)


def test_spellings_of_one_level_are_joined_unless_it_is_nominal():
    column = np.where(Y, RNG.choice(["Yes", "yes", " yes", "yes."], 60), "No")
    assert (scores(column).df, scores(column, nominal="x").df) == ([1], [4])
    assert "were joined" in scores(column).notes[0]
    assert scores(np.array(["AA", "Aa", "aa"])[SIZE % 3]).df == [2]


@pytest.mark.parametrize(
    ("name", "column", "option"),
    [
        ("name", [f"person {each}" for each in SIZE], "nominal"),
        ("x", np.arange(60) + 1, "numeric"),
        ("Case No", 7000 + 13 * SIZE, "numeric"),
        ("customer_id", SIZE // 3 * 11, "nominal"),
    ],
)
@pytest.mark.parametrize("method", ["chi2_categorical", "cramers_v", "info_gain_categorical"])
def test_no_rule_selects_an_identifier_unless_it_is_named(name, column, option, method):
    frame = pd.DataFrame({name: column, "noise": np.arange(60) % 2})
    assert option in chisift.score(frame, Y, method).not_ranked[name]
    for rule in ({"k": "all"}, {"threshold": 0}, {"percentile": 100}):
        kept = chisift.Selector(method, **rule).fit(frame, Y).get_feature_names_out()
        assert kept.tolist() == ["noise"]
    assert not chisift.score(frame, Y, method, **{option: name}).not_ranked


@pytest.mark.parametrize(("name", "column"), [("store_id", SIZE % 4), ("dose", SIZE + 100)])
def test_what_only_looks_like_an_identifier_is_ranked(name, column):
    assert not scores(column, name).not_ranked


def test_with_no_method_the_largest_unit_does_not_win():
    X = np.column_stack([RNG.integers(20_000, 90_000, 60), Y + RNG.random(60) / 2])
    for table in (X, pd.DataFrame(X), X.round() * (SIZE > 0)[:, None]):
        assert chisift.Selector(k=1).fit(table, Y).get_support().tolist() == [False, True]
    assert chisift.score(*load_iris(return_X_y=True)).method == "chi2_categorical"
    assert chisift.score(RNG.poisson(2, (60, 5)), Y).method == "chi2"


def test_indexes_in_two_orders_are_refused_with_a_remedy_that_works():
    X, y = pd.DataFrame({"x": NUMBERS}), pd.Series(Y).sort_values()
    with pytest.raises(ValueError, match=r"pass y\.loc\[X\.index\]"):
        chisift.score(X, y)
    assert_close(chisift.score(X, y.loc[X.index]).score, scores(NUMBERS).score)


def test_two_features_of_one_name_are_both_looked_up():
    counts = chisift.count(np.c_[Y, ~Y, Y], Y, feature_names=["a", "a", "b"])
    assert counts.lookup("a")["in_class"].tolist() == [0, 33, 27, 0]


def test_a_note_tells_of_numbers_that_may_have_been_codes():
    found = scores(np.where(Y, "1.1", "1.10"))
    assert (found.score, "'1.10' with '1.1'" in found.notes[0]) == ([0], True)


def test_whole_numbers_that_seldom_recur_are_never_levels():
    incomes = pd.DataFrame(RNG.integers(20_000, 90_000, (60, 12)))
    assert chisift.score(incomes, Y).df.tolist() == [9] * 12
