"""Which columns are cut into bins, where, and what the result says of it."""

import csv
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from references import assert_close
from scipy import sparse, stats

import chisift
from chisift.data.columns.encoding import NUMERIC_FIELD
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.ordered_labels import binned_labels
from chisift.data.rows import Rows
from chisift.pipeline.counting import count
from chisift.pipeline.preparation import prepare
from chisift.plan import Plan, Purpose
from chisift.stats.method import Method

DOSE = np.random.default_rng(0).permutation(40) + 100
HIGH = DOSE >= 120
WHOLE = pd.DataFrame({"dose": DOSE})


def score(X, y=HIGH, method="chi2_categorical", **options):
    return chisift.score(X, y, method, exact=False, **options)


def readings(X, y=HIGH, **options):
    rows = score(X, y, details=True, **options).to_dicts()
    return [row["read_as"] for row in sorted(rows, key=lambda row: row["feature"])]


def levels(X, y=HIGH, **options):
    counts = chisift.count(X, y, categorical=True, **options)
    names = counts.lookup(counts.features.tolist())["feature"].tolist()
    return [name.split(" = ")[1] for name in dict.fromkeys(names)]


def pearson(x, y):
    return stats.chi2_contingency(stats.contingency.crosstab(x, y).count, correction=False)


@pytest.mark.parametrize(
    "container", [pd.DataFrame, pl.DataFrame, pa.table, lambda c: pd.DataFrame(c, dtype="Int16")]
)
def test_whole_numbers_that_are_measurements_are_read_in_bins_at_twice_the_p(container):
    X = container({"dose": DOSE})
    found = score(X, bins=4)
    assert_close([found.score[0], found.df[0]], [40, 3])
    np.testing.assert_allclose(found.pvalue, 2 * stats.chi2.sf(40, 3))
    assert readings(X, bins=4) == ["4 bins (tried as levels too)"]
    names = ["(-inf, 109]", "(109, 119]", "(119, 129]", "(129, inf)"]
    assert levels(X, bins=4) == names


@pytest.mark.parametrize("combine", ["joint", "max"])
def test_whole_numbers_that_are_codes_are_read_as_levels_at_twice_the_p(combine):
    codes = np.arange(600) % 20
    X, y = pd.DataFrame({"zip": codes, "few": codes % 4}), codes % 2
    found = score(X, y, combine=combine)
    assert found.df.tolist() == [19, 3]
    np.testing.assert_allclose(found.pvalue, [2 * stats.chi2.sf(600, 19), stats.chi2.sf(600, 3)])
    assert readings(X, y) == ["4 levels", "20 levels (tried in bins too)"]
    assert_close(score(X, y, "cramers_v").score, [1, 1])


@pytest.mark.parametrize(
    ("X", "options", "df"),
    [
        (DOSE[:, None], {"nominal": 0}, 39),
        (DOSE[:, None], {"numeric": 0}, 3),
        (DOSE[:, None], {"numeric": "dose", "feature_names": ["dose"]}, 3),
        (sparse.csr_array(DOSE[:, None]), {"numeric": [-1]}, 3),
        (WHOLE, {"numeric": ["dose"]}, 3),
        (WHOLE.astype(str), {"numeric": "dose"}, 3),
        (WHOLE.astype("category"), {"numeric": "dose"}, 3),
        (WHOLE.astype("category"), {"nominal": 0}, 39),
        (WHOLE, {"nominal": "dose"}, 39),
        (WHOLE / 7, {"nominal": [0]}, 39),
        (sparse.csr_array(WHOLE / 7), {"nominal": [0]}, 39),
        (
            pa.table([DOSE], pa.schema([pa.field("dose", pa.int64(), metadata=NUMERIC_FIELD)])),
            {},
            3,
        ),
    ],
)
def test_a_settled_column_is_tested_once(X, options, df):
    found = chisift.count(X, HIGH, categorical=True, bins=4, **options).score(exact=False)
    assert found.df.tolist() == [df]
    np.testing.assert_allclose(found.pvalue, stats.chi2.sf(40, df))


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (WHOLE, {"numeric": "dos"}, "numeric names 'dos'.*Did you mean 'dose'"),
        (WHOLE, {"nominal": [1]}, "nominal has the column 1.*from 0 to 0"),
        (WHOLE, {"nominal": [True]}, "by name or number"),
        (WHOLE.to_numpy(), {"numeric": "dose"}, "have no names"),
        (WHOLE, {"numeric": "dose", "nominal": 0}, "'dose' is in both"),
        (WHOLE.astype(str).replace("107", "high"), {"numeric": 0}, "'dose' holds 'high'"),
        (WHOLE, {"bins": "auto"}, "at least 2, or 'mdl'"),
    ],
)
def test_mistakes_in_the_options(X, options, message):
    with pytest.raises(ValueError, match=message):
        score(X, **options)


DAYS = pd.Timestamp("2024-12-12") + pd.to_timedelta(DOSE - 100, "D")


@pytest.mark.parametrize(
    ("column", "first"),
    [
        (DAYS, "2024-12-31"),
        (DAYS.date, "2024-12-31"),
        (DAYS.tz_localize("Europe/Paris"), "2024-12-30 23:00:00Z"),
        (DAYS + pd.Timedelta("90min"), "2024-12-31 01:30:00"),
        (DAYS - DAYS.min(), "19 days"),
        (pd.to_timedelta(DOSE - 125, "ms"), "-0.006 s"),
        ([datetime.time(8, minute) for minute in DOSE - 100], "08:19:00"),
        (DOSE + 2**52, str(119 + 2**52)),
        (DOSE - 2**52, str(119 - 2**52)),
        (DOSE - 125, "-6"),
    ],
)
def test_dates_durations_and_any_integers_are_cut_in_order(column, first):
    X = pd.DataFrame({"when": column})
    assert_close(score(X, bins=2).score, [40])
    assert levels(X, bins=2) == [f"(-inf, {first}]", f"({first}, inf)"]


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X, dtype=int)]
)
@pytest.mark.parametrize(("copies", "df"), [(1, 2), (100, 9)])
def test_a_value_that_fills_several_quantiles_keeps_its_neighbours_apart(form, copies, df):
    x = np.tile(np.r_[-np.arange(1.0, 16), np.zeros(380), np.arange(1.0, 6)], copies)
    found = score(form(x[:, None]), x < 0)
    assert_close([found.score[0], found.df[0]], [400 * copies, df])


@pytest.mark.parametrize("bins", [2, 10, 100])
@pytest.mark.parametrize("order", "CF")
def test_a_tall_column_is_cut_within_a_thousandth_of_its_quantiles(bins, order):
    rng, n = np.random.default_rng(0), 40_000
    normal, y = rng.normal(size=n), rng.integers(0, 2, n)
    columns = [normal, np.exp(9 * normal), normal.round(1), np.sort(normal), normal.clip(-0.5, 0.5)]
    columns += [np.where(y, np.nan, normal), normal * (normal > 3), 1e308 * np.tanh(normal)]
    X = np.array([*columns, 1 + 1e-15 * normal, np.full(n, np.nan)]).T.copy(order)
    found = chisift.count(X, y, categorical=True, bins=bins)
    by_sorting = chisift.count(X, y, categorical=True, bins=bins, sample_weight=np.ones(n))
    assert_close(found.score().score, by_sorting.score().score)
    edges = [float(name.split(", ")[1][:-1]) for name in levels(X[:, :1], y, bins=bins)]
    shares = np.searchsorted(np.sort(normal), edges, "right") / n
    np.testing.assert_allclose(shares, np.arange(1, bins + 1) / bins, atol=1e-3)


@pytest.mark.parametrize("dtype", ["int8", "float32", "float64"])
@pytest.mark.parametrize("order", "CF")
def test_genotypes_with_holes(dtype, order):
    rng = np.random.default_rng(0)
    codes, y = rng.integers(0, 3, (300, 20)), rng.integers(0, 2, 300)
    codes[1, :2], holes = (100, -100), rng.random(codes.shape) < 0.05
    expected = [pearson(x, y).statistic for x in np.where(holes, 9, codes).T]
    X = codes.astype(dtype, order)
    assert_close(score(np.ma.array(X, mask=holes), y).score, expected)
    assert_close(score(np.where(holes, np.nan, X).copy(order), y).score, expected)


@pytest.mark.parametrize("name", ["iris", "diabetes", "credit-g", "glass", "labor"])
def test_mdl_gives_wekas_values(shared, name):
    rows = chisift.read(shared / "weka" / f"{name}.arff")
    weka = csv.DictReader((shared / "weka" / "scores.tsv").read_text().splitlines(), delimiter="\t")
    weka = [row for row in weka if row["file"] == f"{name}.arff"]
    counts = chisift.count(rows.X, rows.y, categorical=True, bins="mdl", missing="spread")
    methods = {"chi2": "chi2_categorical", "info_gain": "info_gain_categorical"}
    for column in ("chi2", "info_gain", "gain_ratio", "symmetrical_uncertainty"):
        found = counts.score(methods.get(column, column)).score
        np.testing.assert_allclose(found, [float(row[column]) for row in weka], 1e-9, 1e-12)


def test_mdl_cuts_where_the_classes_change_and_alpha_refuses_it():
    X = np.column_stack([DOSE / 2, DOSE % 2, np.zeros(40)])
    assert levels(X, DOSE >= 107, bins="mdl")[:3] == ["(-inf, 53]", "(53, inf)", "(-inf, inf)"]
    assert readings(X, DOSE >= 107, bins="mdl") == ["2 bins", "1 bin", "1 level"]
    with pytest.raises(ValueError, match="fits the bins to the labels"):
        chisift.Selector("chi2_categorical", alpha=0.05, bins="mdl").fit(X, HIGH)
    with pytest.raises(ValueError, match="one class for each row"):
        score(X, np.column_stack([HIGH, DOSE > 110]), bins="mdl")


def test_declared_measurements_on_real_data(shared):
    rows = chisift.read(shared / "weka" / "diabetes.arff")
    best = score(rows.X, rows.y).to_dicts()[0]
    assert (best["feature"], round(best["score"]), best["df"]) == ("plas", 185, 9)
    rows = chisift.read(shared / "weka" / "credit-g.arff")
    assert (
        round(score(rows.X, rows.y).pvalue[rows.feature_names.index("credit_amount")], 3) == 0.003
    )


def test_an_identifier_and_missing_values_are_told():
    X = pd.DataFrame({"id": DOSE.astype(str), "x": np.where(DOSE % 8, DOSE / 2, np.nan)})
    assert readings(X, bins=3) == ["3 bins + missing"]
    assert list(score(X).not_ranked) == ["id"]


@pytest.mark.parametrize(
    "form",
    [pd.DataFrame, sparse.csr_array, lambda X: X.fillna(0).astype(int), np.ascontiguousarray],
)
def test_held_rows_follow_the_table(form):
    X = form(pd.DataFrame({"a": DOSE, "b": DOSE % 3, "c": np.where(DOSE % 7, DOSE / 3, np.nan)}))
    method, columns = (
        Method("chi2_categorical", combine="forward"),
        ColumnOptions(bins=4),
    )
    task = prepare(
        count(Rows(X, HIGH), Plan(Purpose.COMPARE, "categories", method, columns)), method
    )
    table, values = task.table, task.data.values
    assert (table.levels.feature_indices[values] == np.arange(3)).all()
    for c, cells in enumerate([table.cells.rows(0, 1), table.cells.rows(1, 2)]):
        expected = np.bincount(cells.columns, cells.doc_freq, table.n_columns)
        assert_close(np.bincount(values[c == HIGH].ravel(), minlength=table.n_columns), expected)


@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        list,
        pl.Series,
        pd.DataFrame,
        lambda y: y[:, None],
        lambda y: pa.array(map(str, y)),
    ],
)
def test_labels_in_bins_are_in_numeric_order(form):
    found = binned_labels(form(DOSE - 100), None, 4)
    assert found.classes.tolist() == ["(-inf, 9]", "(9, 19]", "(19, 29]", "(29, inf)"]
    assert found.codes.tolist() == pd.qcut(DOSE, 4).codes.tolist()


def test_labels_in_bins_with_dates_weights_and_few_values():
    dates = ["(-inf, 2024-12-31]", "(2024-12-31, inf)"]
    assert binned_labels(DAYS, None, 2).classes.tolist() == dates
    assert binned_labels(DAYS.strftime("%F"), None, 2).classes.tolist() == dates
    assert binned_labels([0.5, 1.5, 2.5, 3.5], [9, 1, 1, 1], 2).codes.tolist() == [0, 1, 1, 1]
    assert binned_labels([0.5, 90612.3, 1e6], None, 2).classes[1] == "(90613, inf)"
    assert binned_labels([10, 2.5, 10], None, 4).classes.tolist() == ["2.5", "10"]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["1", "2", "many"], "label column holds 'many'"),
        ([1.5, np.nan, 2], "Missing.*row 1"),
        ([1.5, 2, np.inf], "infinite.*row 2"),
        ([1, None, 2], "Missing.*row 1"),
        ([[1, 2], [3, 4]], "one number or date for each row"),
        (None, "one number or date for each row"),
    ],
)
def test_labels_that_cannot_be_cut(y, message):
    with pytest.raises(ValueError, match=message):
        binned_labels(y, None, 2)
