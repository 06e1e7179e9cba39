"""``combine="trend"``, against correlations, linear models and shuffled labels."""

import datetime
import io
import itertools
import pickle

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import statsmodels.api as sm
from scipy import sparse, stats
from sklearn.datasets import load_svmlight_file
from sklearn.feature_selection import SelectKBest, f_regression

import chisift
from chisift.cli import run

N = 900
_random = np.random.default_rng(30)
YEAR = _random.integers(1950, 2020, N)
PRICE = _random.normal(YEAR / 30)
X = _random.poisson(0.6 + 0.008 * (YEAR[:, None] - 1950) * np.array([1, 1, -1, 0, 0, 0]))
WORDS = np.array(["alpha", "beta", "delta", "gamma", "kappa", "omega"])
TEXTS = [" ".join(np.repeat(WORDS, row)) for row in X]
SITE, AGE = _random.integers(0, 4, N), _random.normal(YEAR / 40)
DESIGNS = {
    "plain": {},
    "strata": {"given": SITE},
    "measurement": {"given": AGE},
    "groups": {"groups": np.arange(N) % 30},
    "both": {"given": SITE, "groups": np.arange(N) % 30},
    "frequencies": {"sample_weight": np.arange(N) % 3},
    "sampling": {"sample_weight": 0.5 + np.arange(N) % 3},
    "sampling and strata": {"sample_weight": 0.5 + np.arange(N) % 3, "given": SITE},
}
labels = pytest.mark.parametrize("y", [YEAR, PRICE], ids=["years", "continuous"])


def trend(X, y, method=None, **options):
    return chisift.score(X, y, method, "trend", **options)


def n_r_squared(X, y):
    return [len(y) * stats.pearsonr(x, y).statistic ** 2 for x in np.transpose(X) / 1]


def assert_same(got, want, rtol=1e-8):
    np.testing.assert_allclose(got.score, want.score, rtol, 1e-9)
    np.testing.assert_allclose(got.log10_pvalue, want.log10_pvalue, rtol * 100, 1e-7)


@labels
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("method", [None, "chi2", "chi2_trend", "chi2_docs", "chi2_categorical"])
def test_the_score_is_n_times_the_squared_correlation(method, container, y):
    scores = trend(container(X), y, method)
    np.testing.assert_allclose(scores.score, n_r_squared(X > 0 if method == "chi2_docs" else X, y))
    assert scores.df.tolist() == [1] * 6
    assert scores.notes == []
    rows = {row["feature"]: row["direction"] for row in scores.to_dicts(3)}
    assert rows == {0: "rises", 1: "rises", 2: "falls"}


def test_a_token_measure_correlates_the_tokens():
    rows, words = np.nonzero(X)
    label, word = (np.repeat(each, X[rows, words]) for each in (YEAR[rows], words))
    want = n_r_squared(word[:, None] == np.arange(6), label)
    np.testing.assert_allclose(trend(X, YEAR, "chi2_tokens").score, want)


def test_the_published_statistic_of_a_linear_by_linear_table():
    table = np.array([[7, 3, 1], [4, 8, 5], [1, 4, 9]])
    x, y = (np.repeat(each.ravel(), table.ravel()) for each in np.indices(table.shape))
    ours = trend(x[:, None], y, given=np.zeros(len(y), int)).score
    assert ours == pytest.approx(sm.stats.Table(table).test_ordinal_association().zscore ** 2)


@labels
def test_slopes_are_those_of_least_squares(y):
    rows = trend(X, y, details=True).to_pandas().sort_values("feature")
    np.testing.assert_allclose(rows.slope, [stats.linregress(y, x).slope for x in X.T])
    assert ((rows.slope_low * rows.slope_high > 0) == (rows.score > 3.85)).all()


@labels
def test_missing_values_and_large_origins(y):
    values = np.where(np.arange(N)[:, None] % np.arange(2, 8) == 0, np.nan, X + 1e9)
    known = ~np.isnan(values)
    want = [n_r_squared(X[at, j, None], y[at])[0] for j, at in enumerate(known.T)]
    np.testing.assert_allclose(trend(values, y * 1e6 + 1e15).score, want, 1e-6)


def test_a_column_without_an_order_is_tested_by_analysis_of_variance():
    plan = np.array(["a", "b", "c", "d"])[(SITE + (YEAR > 2000)) % 4]
    size = pd.Categorical.from_codes(X[:, 0].clip(0, 2), ["small", "medium", "large"], ordered=True)
    scores = trend(pd.DataFrame({"plan": plan, "size": size, "age": AGE}), PRICE)
    eta = sm.OLS(PRICE, pd.get_dummies(plan) / 1).fit().rsquared
    np.testing.assert_allclose(scores.score, [N * eta, *n_r_squared(np.c_[size.codes, AGE], PRICE)])
    assert scores.df.tolist() == [3, 1, 1]
    assert scores.readings == ["4 levels", "3 levels", "values"]


def test_a_tall_column_is_not_cut_into_bins():
    random = np.random.default_rng(0)
    values = random.lognormal(size=40_000)
    y, frame = values + random.normal(0, 9, len(values)), pd.DataFrame({"x": values, "plan": "a"})
    assert trend(frame, y).score[0] == pytest.approx(n_r_squared(values[:, None], y)[0], rel=2e-3)


def test_given_a_measurement_the_score_follows_the_partial_correlation():
    terms = sm.add_constant(AGE)
    left = [sm.OLS(each / 1, terms).fit().resid for each in (PRICE, *X.T)]
    want = n_r_squared(np.transpose(left[1:]), left[0])
    np.testing.assert_allclose(trend(X, PRICE, given=AGE).score, want, 5e-3)


@pytest.mark.parametrize("design", ["strata", "frequencies"])
def test_two_values_give_the_test_of_two_classes(design):
    y, options = YEAR > 1990, DESIGNS[design]
    want = chisift.score(X, y, "chi2_trend", **options)
    assert_same(trend(X, y, "chi2_trend", **options), want)


DAYS = pd.Series(pd.Timestamp("2001-01-01") + pd.to_timedelta(YEAR - 1950, "D"))
LABELS = {
    "list": YEAR.tolist(),
    "generator": None,
    "digits": YEAR.astype(str),
    "timestamps": DAYS,
    "with a zone": DAYS.dt.tz_localize("UTC"),
    "periods": DAYS.dt.to_period("D"),
    "dates": [datetime.date(2001, 1, 1) + datetime.timedelta(int(day)) for day in YEAR],
    "dates as text": DAYS.dt.strftime("%d/%m/%Y"),
    "durations": pd.to_timedelta(YEAR, "h"),
    "ordered": pd.Categorical.from_codes(YEAR - 1950, [f"n{-i}" for i in range(70)], ordered=True),
    "enum": pl.Series(YEAR.astype(str)).cast(pl.Enum([str(year) for year in range(1950, 2020)])),
    "arrow": pa.array(YEAR / 7),
}


@pytest.mark.parametrize("form", LABELS)
def test_every_kind_of_ordered_label(form):
    y = iter(YEAR.tolist()) if form == "generator" else LABELS[form]
    assert_same(trend(X, y), trend(X, YEAR), 1e-7)


def test_the_slope_over_dates_is_for_a_year():
    by_day, by_date = (trend(X, y, details=True).to_dicts(1)[0]["slope"] for y in (YEAR, DAYS))
    assert by_date == pytest.approx(by_day * 365.2425)


@labels
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("method", ["chi2_docs", "chi2", "chi2_tokens", "chi2_trend"])
def test_every_container_gives_one_answer(method, design, y):
    options = DESIGNS[design]
    want = trend(X, y, method, **options)
    assert_same(trend(sparse.csc_array(X), y, method, **options), want)
    selector = chisift.TextSelector(method, "all", combine="trend").fit(TEXTS, y, **options)
    np.testing.assert_allclose(selector.scores_, want.score, 1e-8)
    np.testing.assert_allclose(selector.pvalues_, want.pvalue, 1e-5)
    if method == "chi2_trend":
        assert_same(trend(X, y, "chi2_categorical", **options), want)
    assert_same(pickle.loads(pickle.dumps(want)), want)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("method", ["chi2", "chi2_trend", "chi2_tokens"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_summing_the_rows_gives_what_a_table_of_them_does(container, method, design):
    counts = X + (np.arange(6) == 1) * 300  # a column that lies far from 0
    texts = [" ".join(np.repeat(WORDS, row)) for row in counts]
    want = chisift.TextSelector(method, "all", combine="trend").fit(texts, PRICE, **DESIGNS[design])
    got = trend(container(counts), PRICE, method, **DESIGNS[design])
    np.testing.assert_allclose(got.score, want.scores_, 1e-6)
    np.testing.assert_allclose(got.pvalue, want.pvalues_, 1e-4)


def test_limits_on_rows_and_later_batches_with_a_continuous_label():
    rare = np.c_[X, np.arange(N) < 3]
    selector = chisift.Selector("chi2", 2, combine="trend", min_df=5).fit(rare, PRICE)
    np.testing.assert_allclose(selector.scores_, [*n_r_squared(X, PRICE), 0])
    assert pickle.loads(pickle.dumps(selector)).transform(rare).shape == (N, 2)
    with pytest.raises(ValueError, match="partial_fit"):
        selector.partial_fit(rare, PRICE)


@pytest.mark.parametrize("design", ["plain", "strata", "measurement", "groups"])
@pytest.mark.parametrize("method", ["chi2_docs", "chi2", "chi2_tokens"])
def test_counts_by_class_are_enough(method, design):
    counts = chisift.count_text(TEXTS, YEAR, **DESIGNS[design])
    assert_same(counts.score(method, "trend"), trend(X, YEAR, method, **DESIGNS[design]))


@labels
@pytest.mark.parametrize("method", [None, "chi2", "chi2_docs"])
def test_batches_and_dask(method, y):
    want, selector = trend(X, y, method), chisift.Selector(method, 2, combine="trend")
    for rows in (slice(0, 200), slice(200, N)):
        selector.partial_fit(X[rows], y[rows])
    np.testing.assert_allclose(selector.scores_, want.score)
    assert_same(trend(da.from_array(X, (400, 6)), y, method), want)


def test_it_chooses_what_f_regression_chooses():
    random = np.random.default_rng(0)
    values = random.normal(size=(N, 40)) + np.outer(PRICE, random.normal(0, 0.1, 40))
    ours = chisift.Selector(k=9, combine="trend").fit(values, PRICE).get_support()
    assert (ours == SelectKBest(f_regression, k=9).fit(values, PRICE).get_support()).all()


def test_a_table_selector_offers_thresholds_and_terms():
    frame = pd.DataFrame({"age": AGE, "site": SITE.astype(str), "body": TEXTS, "price": PRICE})
    selector = chisift.TableSelector(k=12, combine="trend", text="body")
    matrix = selector.fit_transform(frame, "price").toarray()
    np.testing.assert_allclose(selector.scores_, n_r_squared(matrix > 0, PRICE))
    assert selector.notes_ == []


def test_p_values_are_close_to_those_of_every_shuffle():
    y, x = np.array([1, 2, 3, 5, 8, 9, 13, 14, 20.0]), np.array([0, 0, 1, 0, 0, 2, 1, 3, 2.0])
    sums = np.abs(np.array(list(itertools.permutations(x))) @ (y - y.mean()))
    exact = np.mean(sums >= abs(x @ (y - y.mean())) - 1e-9)
    assert exact <= trend(x[:, None], y).pvalue[0] <= 4 * exact


def _noise(random, design):
    """Return counts that have nothing to do with the label, though they may seem to."""
    group, rates = np.arange(600) // 20, np.logspace(-2.3, 0, 400)
    habits, y = random.lognormal(0, 0.7, (30, 400))[group], random.lognormal(0, 1, 600)
    options = {}
    if design == "between groups":
        rates, y, options = rates * habits, y[group], {"groups": group}
    elif design == "within groups":
        y, slopes = np.arange(600) % 5, random.normal(0, 0.3, (30, 400))[group]
        rates, options = rates * habits * np.exp(slopes * (y[:, None] - 2)), {"groups": group}
    elif design == "strata":
        rates, y, options = rates * habits, y + 3 * y[group], {"given": group}
    elif design == "measurement":
        depth = random.uniform(0.2, 3, 600)
        rates, y, options = np.outer(depth, rates), depth * (1 + y), {"given": depth}
    elif design == "sampling":
        options = {"sample_weight": random.lognormal(0, 0.7, 600)}
    return random.poisson(rates * np.ones((600, 1))), y, options


@pytest.mark.parametrize("method", ["chi2", "chi2_docs", "chi2_tokens"])
@pytest.mark.parametrize(
    "design", ["plain", "strata", "measurement", "sampling", "between groups", "within groups"]
)
def test_p_values_hold_under_the_null(design, method):
    if (design, method) == ("measurement", "chi2_docs"):
        method = "chi2_trend"  # presence is no line in the depth
    runs = (_noise(np.random.default_rng(seed), design) for seed in range(15))
    p = np.concatenate([trend(X, y, method, **options).pvalue for X, y, options in runs])
    assert 0.003 < np.mean(p < 0.05) < 0.06
    assert np.mean(p < 0.002) < 0.004


def test_within_groups_it_is_the_t_test_of_their_slopes():
    group, visit = np.arange(800) // 100, np.arange(800) % 5
    random = np.random.default_rng(0)
    values = random.normal(random.normal(0.5, 0.5, (8, 20))[group] * visit[:, None])
    slopes = [np.polyfit(visit[group == g], values[group == g], 1)[0] for g in range(8)]
    want = stats.ttest_1samp(slopes, 0)
    scores = trend(values, visit, groups=group)
    np.testing.assert_allclose(scores.score, want.statistic**2)
    np.testing.assert_allclose(np.log(scores.pvalue), np.log(want.pvalue), 0.05)


def test_too_few_groups_are_noted():
    group = np.arange(N) % 3
    scores = trend(X + group[:, None], group * 5, groups=group)
    assert scores.pvalue.min() >= 1 / 6 - 1e-12
    assert "too few groups" in scores.notes[0]


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (WORDS[SITE], {}, "labels that have an order.*Number the classes"),
        (np.where(SITE == 2, np.nan, PRICE), {}, "Missing or infinite label"),
        (np.eye(4, dtype=int)[SITE], {}, "one number, date or ordered category"),
        (YEAR, {"method": "info_gain"}, "no meaning for 'info_gain'"),
        (YEAR, {"method": "chi2_docs", "yates": True}, "yates=True has no meaning"),
        (YEAR, {"bins": 4}, "bins=4 has no meaning"),
        (SITE * 2, {"given": SITE}, "given alone gives the label"),
        (2 * AGE + 1, {"given": AGE}, "given alone gives the label"),
    ],
)
def test_refusals(y, options, message):
    with pytest.raises(ValueError, match=message):
        trend(X, y, **options)


@pytest.mark.parametrize("form", [np.array, list, pd.Series])
def test_counts_of_a_continuous_label_serve_only_a_trend(form, tmp_path):
    chisift.count_text(TEXTS[:100], form(PRICE[:100])).save(tmp_path / "counts")
    counts = chisift.load(tmp_path / "counts") + chisift.count_text(TEXTS[100:], form(PRICE[100:]))
    scores = counts.score(combine="trend").to_pandas().set_index("feature").score[WORDS]
    np.testing.assert_allclose(scores, n_r_squared(X > 0, PRICE))
    np.testing.assert_allclose(
        chisift.count(X, form(PRICE)).score("chi2", "trend").score, n_r_squared(X, PRICE)
    )
    for call in (counts.top, counts.score, lambda: counts.lookup(WORDS[0])):
        with pytest.raises(ValueError, match=r"continuous.*combine='trend'"):
            call()


def test_other_calls_point_to_it_and_compare_refuses_it():
    with pytest.raises(ValueError, match="combine='trend'"):
        chisift.score(X, PRICE)
    with pytest.raises(ValueError, match="a selector and a regressor"):
        chisift.compare(X, SITE, ["chi2:trend"])


def test_the_command(tmp_path, capsys):
    path, page = tmp_path / "speeches.csv", tmp_path / "page.html"
    days = LABELS["dates as text"].where(np.arange(N) > 0, "NA")
    pd.DataFrame({"body": TEXTS, "day": days}).to_csv(path, index=False)
    flags = ["--text", "body", "--label", "day", "--combine", "trend", "--report", str(page)]
    run(["rank", str(path), *flags, "-o", str(tmp_path / "out.csv")])
    found = pd.read_csv(tmp_path / "out.csv").set_index("feature").loc[WORDS]
    np.testing.assert_allclose(found.score, n_r_squared(X[1:] > 0, YEAR[1:]), 1e-7)
    assert found.direction.tolist()[:3] == ["rises", "rises", "falls"]
    assert "left out 1 row without a label" in capsys.readouterr().err
    assert "<small>falls</small>" in page.read_text()
    assert "Which terms rise or fall with the label" in page.read_text()


@labels
@pytest.mark.parametrize("design", ["plain", "measurement", "groups"])
@pytest.mark.parametrize(
    "data", [X, sparse.csr_array(X), pd.DataFrame({"age": AGE / 2 + SITE, "site": WORDS[SITE]})]
)
def test_a_report_shows_ranges_of_the_label(data, design, y, tmp_path):
    trend(data, y, **DESIGNS[design]).report(tmp_path / "page.html")
    assert "10 ranges" in (tmp_path / "page.html").read_text()


def test_one_far_value_that_meets_one_far_label_is_as_likely_as_one_row():
    random, n = np.random.default_rng(0), 1000
    values, y = random.lognormal(0, 2, (n, 40)), np.sort(random.lognormal(0, 1, n))
    values[-1] = 1.5 * values.max(axis=0)
    # One shuffle in n keeps those two together.
    shuffles = np.array([[*random.permutation(y[:-1]), y[-1]] for _ in range(1000)])
    by_shuffling = (shuffles @ values >= y @ values).mean(axis=0) / n
    assert (trend(values, y).pvalue > 0.7 * by_shuffling).all()


def direction(scores):
    return scores.to_dicts(1)[0]["direction"]


@pytest.mark.parametrize(
    ("cells", "option", "rising", "falling"),
    [
        ([f"{k}/{13 - k}/2020" for k in range(1, 13)], "dayfirst", False, True),
        (["500", "750", "1.000", "1.250"], "decimal", ",", "."),
    ],
)
def test_a_label_in_doubt_needs_its_notation(cells, option, rising, falling, tmp_path, capsys):
    x = np.tile(np.arange(len(cells)), 10)
    frame = pd.DataFrame({"x": x, "body": np.where(x > x.mean(), "late", ""), "y": cells * 10})
    for more in ({"combine": "trend"}, {"label_bins": 2}):
        with pytest.raises(ValueError, match=f"can be read in two ways. Say which with {option}"):
            chisift.score(frame, "y", **more)
    for value, want in ((rising, "rises"), (falling, "falls")):
        said = {option: value}
        assert direction(trend(frame[["x", "y"]], "y", **said)) == want
        assert direction(trend(sparse.csr_array(x[:, None]), frame["y"], **said)) == want
        assert (
            direction(chisift.count(frame[["x", "y"]], "y", **said).score(combine="trend")) == want
        )
        frame.to_csv(path := tmp_path / "rows.csv", index=False)
        flag = {True: "--dayfirst", False: "--no-dayfirst"}.get(value, f"--decimal={value}")
        run(["rank", str(path), "--label=y", "--text=body", "--combine=trend", flag])
        assert want in capsys.readouterr().out


def test_ranges_are_in_order():
    ranges = pd.qcut(PRICE - 66, 12)
    want = trend(X, ranges.codes)
    for y in (ranges, pd.Series(ranges), ranges.astype(str)):
        assert_same(trend(X, y), want)
    assert_same(chisift.count(X, PRICE, label_bins=12).score("chi2", "trend"), want)


def test_two_names_are_said_to_go_one_way():
    y = np.where(YEAR > 1985, "late", "early")
    for scores in (trend(X, y), chisift.count(X, y).score(combine="trend")):
        assert "The label goes from 'early' to 'late'." in scores.notes


def test_the_command_keeps_the_order_of_categories_and_the_values_of_targets(tmp_path):
    grade = pd.Categorical.from_codes((YEAR - 1950) // 24, ["low", "mid", "high"], ordered=True)
    frame = pd.DataFrame({"body": TEXTS, "grade": grade, "price": PRICE})
    frame.to_parquet(path := str(tmp_path / "rows.parquet"), row_group_size=200)
    flags, out = [path, "--text=body", "--combine=trend"], str(tmp_path / "out")
    run(["rank", *flags, "--label=grade", "-o", f"{out}.csv"])
    found = pd.read_csv(f"{out}.csv").set_index("feature").loc[WORDS]
    np.testing.assert_allclose(found.score, n_r_squared(X > 0, grade.codes), 1e-7)
    run(["select", *flags, "--label=price", "-k", "2", "-o", f"{out}.svmlight"])
    np.testing.assert_allclose(load_svmlight_file(f"{out}.svmlight")[1], PRICE)


def test_there_is_no_interval_without_a_p_value():
    counts = chisift.count_text(TEXTS, YEAR, **DESIGNS["sampling"])
    rows = counts.score(combine="trend", details=True).to_pandas()
    assert rows.slope_low.isna().all()
    assert rows.slope.notna().all()


def _graded(path, levels, rows):
    """Write some rows with an ordered label, whose file lists only ``levels``."""
    grades = np.array(["low", "mid", "high"])[(YEAR[rows] - 1950) // 24]
    label = pd.Categorical(grades, levels, ordered=True)
    pq.write_table(pa.table({"alpha": X[rows, 0] / 1, "grade": pa.array(label)}), path)
    return str(path)


def test_files_that_list_different_levels_of_an_ordered_label(tmp_path, capsys):
    flags = ["--label", "grade", "--combine", "trend", "--format", "csv"]
    every, is_late = ["low", "mid", "high"], (YEAR >= 1974) & (SITE < 2)
    first = _graded(tmp_path / "a.parquet", every, ~is_late)
    late = _graded(tmp_path / "b.parquet", every[1:], is_late)
    assert run(["rank", _graded(tmp_path / "all.parquet", every, YEAR > 0), *flags]) == 0
    expected = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert run(["rank", first, late, *flags]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(capsys.readouterr().out)), expected)
    assert run(["rank", late, first, *flags]) != 0  # where "low" would have come last
    assert "Give every part the same levels" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize(
    "levels", [["AA", "Aa", "aa"], ["Disagree.", "Neither", "Agree."], ["z", " b", "A"]]
)
def test_ordered_levels_keep_their_declared_places(levels):
    codes = np.minimum(X[:, 0], 2)
    frame = pd.DataFrame({"it": pd.Categorical.from_codes(codes, levels, ordered=True)})
    found = chisift.score(frame, YEAR > 1985, "chi2_trend").score
    assert found == pytest.approx(N * stats.pearsonr(codes, YEAR > 1985)[0] ** 2, rel=2e-3)


@pytest.mark.parametrize(
    ("flags", "labels", "targets"),
    [
        (["--label-bins", "2"], np.round(PRICE, 9), np.round(PRICE, 9)),
        (["--combine", "trend"], np.array(["(5, 10]", "(10, 20]", "(20, 40]"])[SITE % 3], SITE % 3),
    ],
)
def test_svmlight_targets_are_places_on_the_line(flags, labels, targets, tmp_path):
    source, out = str(tmp_path / "in.csv"), str(tmp_path / "out.svm")
    pd.DataFrame({"text": np.char.add(TEXTS, " all"), "y": labels}).to_csv(source, index=False)
    assert run(["select", source, "--text", "text", "--label", "y", *flags, "-o", out]) == 0
    np.testing.assert_allclose(load_svmlight_file(out)[1], targets)


@pytest.mark.parametrize("form", [lambda days: days, lambda days: days.strftime("%F")])
def test_a_label_of_dates_is_shown_as_dates(form, tmp_path):
    days = pd.to_datetime(YEAR.astype(str))
    counts = chisift.count_text(TEXTS, form(days))
    for found in (
        chisift.score(X, form(days), "chi2_docs", combine="trend", details=True),
        counts.score(combine="trend", details=True),
    ):
        assert "A slope is the change for one year." in repr(found)
        assert "for one year" in found.plot(kind="effect").get_supxlabel()
        found.report(tmp_path / "page.html")
        assert "-01-01, inf)" in (tmp_path / "page.html").read_text()
    plt.close("all")


def test_a_selector_over_dates_is_added_to_and_stored():
    days = pd.to_datetime(YEAR.astype(str))
    selector = chisift.Selector(k=2, combine="trend").partial_fit(X[:400], days[:400])
    selector = pickle.loads(pickle.dumps(selector)).partial_fit(X[400:], days[400:])
    whole = pickle.loads(pickle.dumps(chisift.Selector(k=2, combine="trend").fit(X, days)))
    np.testing.assert_allclose(selector.scores_, whole.scores_)
