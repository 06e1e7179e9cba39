"""Rows that share a source, through the public functions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse, stats
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import chisift

METHODS = ["chi2", "chi2_docs", "g2", "chi2_categorical", "chi2_trend"]
RANDOM = np.random.default_rng(0)
# Each of 40 speakers has habits of their own. Only word 0 goes with the class.
SPEAKERS = np.repeat(np.arange(40), RANDOM.integers(10, 40, 40))
Y = SPEAKERS % 2
RATES = RANDOM.beta(0.5, 2, (40, 30))
RATES[:, 0] = np.where(np.arange(40) % 2, 0.7, 0.2)
X = (RANDOM.random((len(Y), 30)) < RATES[SPEAKERS]) * RANDOM.integers(1, 3, (len(Y), 30))
WORDS = [f"w{j:02}" for j in range(30)]
TEXTS = [" ".join(np.repeat(WORDS, row)) for row in X]


def trend_of_means(values):
    means = pd.DataFrame(values).groupby(SPEAKERS).mean()
    return 40 * means.corrwith(pd.Series(np.arange(40) % 2)).to_numpy() ** 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_a_group_counts_once(method, container):
    values = X if method in ("chi2", "chi2_trend") else (X > 0) * 1
    scores = chisift.score(container(values), Y, method, groups=SPEAKERS)
    # Mantel and Haenszel's variance divides by N - 1, and that of a trend by N.
    assert scores.score / trend_of_means(values) == pytest.approx(39 / 40, rel=0.1)
    assert scores.select(alpha=0.05).tolist() == [0]
    assert len(chisift.score(container(values), Y, method).select(alpha=0.05)) > 10
    assert (np.diff(scores.to_pandas().log10_p) >= 0).all()


@pytest.mark.parametrize("method", ["chi2", "chi2_docs"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_ranking_has_the_test_of_the_best_class_in_the_lists(method, n_classes):
    counts = chisift.count(X, SPEAKERS % n_classes, groups=SPEAKERS)
    scores, found = counts.score(method), counts.lookup(range(30), method).to_pandas()
    best = found.loc[found.groupby("feature").score.idxmax()]
    np.testing.assert_allclose(scores.score, best.score)
    n_tests = 1 if n_classes == 2 else n_classes
    np.testing.assert_allclose(scores.pvalue, np.minimum(n_tests * 10**best.log10_p, 1), 1e-6)


@pytest.mark.parametrize("method", ["chi2", "chi2_docs", "chi2_tokens"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("most_sides", [1 << 20, 100])
def test_mixed_groups_get_the_best_of_many_classes(method, container, most_sides, monkeypatch):
    monkeypatch.setattr("chisift.stats.significance.groups._MOST_SIDES", most_sides)
    random = np.random.default_rng(1)
    y = (SPEAKERS + random.integers(0, 4, len(Y))) % 7
    values = random.poisson(random.gamma(0.5, 1, (40, 7, 45))[SPEAKERS, y])
    counts = chisift.count(container(values), y, groups=SPEAKERS, given=SPEAKERS % 3)
    each = counts.lookup(range(45), method).to_pandas()
    np.testing.assert_allclose(counts.score(method).score, each.groupby("feature").score.max())


def test_groups_of_one_row_are_nearly_the_plain_test():
    grouped = chisift.score(X, Y, "chi2_docs", groups=np.arange(len(Y)))
    plain = chisift.score(X, Y, "chi2_docs")
    np.testing.assert_allclose(grouped.score, plain.score * (1 - 1 / len(Y)))


def donors(n_donors, shares=0.5, seed=0):
    """Return rows whose features differ between each donor's samples, and by class."""
    random, donor = np.random.default_rng(seed), np.repeat(np.arange(n_donors), 400)
    y = (np.tile(np.arange(400), n_donors) < 400 * np.resize(shares, n_donors)[donor]) * 1
    rates = random.beta(8, 12, (2 * n_donors, 10))[2 * donor + y] + np.outer(y, np.arange(10) / 40)
    return (random.random(rates.shape) < rates) * 1, y, donor


@pytest.mark.parametrize("method", METHODS)
def test_donors_with_both_classes_get_the_paired_t_test(method):
    values, y, donor = donors(8)
    means = pd.DataFrame(values).groupby([y, donor]).mean()
    paired = stats.ttest_rel(means.loc[1], means.loc[0])
    scores = chisift.score(values, y, method, groups=donor)
    np.testing.assert_allclose(scores.score, paired.statistic**2, rtol=0.02, atol=1e-9)
    np.testing.assert_allclose(scores.pvalue, paired.pvalue, rtol=0.15)


def test_a_perfect_marker_comes_first_but_is_no_surer_than_coins_that_agree():
    values, y, donor = donors(8)
    flawed = y * (np.arange(len(y)) > 0)
    scores = chisift.score(np.column_stack([values, flawed, y]), y, "chi2_docs", groups=donor)
    assert set(scores.ranking[:2]) == {10, 11}
    assert scores.pvalue[10:] == pytest.approx(2 / 4**8)


def test_groups_that_differ_widely_do_not_drown_a_steady_contrast():
    random, donor = np.random.default_rng(0), np.repeat(np.arange(30), 20)
    y = random.integers(0, 2, 600)
    x = random.normal(0, 10, 30)[donor] + y + random.normal(size=600)
    means = pd.Series(x).groupby([y, donor]).mean()
    paired = stats.ttest_rel(means[1], means[0])
    (row,) = chisift.count(x[:, None], y, groups=donor).top(
        method="chi2_trend", classes=1, details=True
    )
    assert row["log10_p"] == pytest.approx(np.log10(paired.pvalue), rel=0.2)
    assert row["difference"] == pytest.approx((means[1] - means[0]).mean(), rel=0.05)


@pytest.mark.parametrize("method", ["chi2", "chi2_docs"])
def test_a_small_class_whose_groups_vary_more_is_no_finding(method):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(100), 50)
    rates = np.vstack([random.beta(3, 7, (20, 1000)), random.beta(30, 70, (80, 1000))])
    scores = chisift.score(
        random.random((5000, 1000)) < rates[groups], groups < 20, method, groups=groups
    )
    assert (scores.pvalue < 0.01).mean() < 0.02


def test_one_group_is_too_few():
    values, y, donor = donors(1)
    assert "too few groups" in chisift.score(values, y, "chi2_docs", groups=donor).notes[0]


def test_two_donors_show_nothing_and_say_so():
    values, y, donor = donors(2)
    scores = chisift.score(np.column_stack([values, y]), y, "chi2_docs", groups=donor)
    assert scores.pvalue.min() > 0.01
    assert "too few groups" in scores.notes[0]
    assert chisift.score(values, y, "chi2_docs", given=donor).pvalue.min() < 1e-6


def test_any_mix_of_groups_agrees_with_estimating_equations():
    sm = pytest.importorskip("statsmodels.api")
    values, y, donor = donors(120, [0, 0.1, 0.5, 0.7, 1, 1])
    values = values[:, 1:4]
    family, terms = sm.families.Binomial(), sm.add_constant(y)
    z = np.array([sm.GEE(x, terms, donor, family=family).fit().tvalues[1] for x in values.T])
    found = chisift.count(values, y, groups=donor).lookup([0, 1, 2], "chi2_docs").to_pandas()
    np.testing.assert_allclose(found[found["class"] == 1].score ** 0.5, abs(z), rtol=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_a_stray_label_in_each_group_changes_little(method):
    stray = Y ^ (np.diff(SPEAKERS, prepend=-1) > 0)
    clean, mixed = (chisift.score(X, y, method, groups=SPEAKERS) for y in (Y, stray))
    assert mixed.log10_pvalue[0] < 0.6 * clean.log10_pvalue[0] < -4


def test_a_feature_that_is_constant_in_each_group_is_tested_between_them():
    random, patient = np.random.default_rng(0), np.repeat(np.arange(60), 8)
    arm, risks = np.arange(60) % 2, random.uniform(0.1, 0.6, 60)
    y = random.random(480) < (risks + 0.3 * arm)[patient]
    scores = chisift.score(arm[patient, None], y, "chi2_docs", groups=patient)
    r = stats.pearsonr(arm, np.bincount(patient, y)).statistic
    assert 0.75 < scores.score[0] / (59 * r**2) <= 1


@pytest.mark.parametrize("method", ["chi2", "chi2_docs"])
def test_groups_never_give_a_smaller_p_than_independent_rows(method):
    random, groups = np.random.default_rng(0), np.repeat(np.arange(120), [100] * 20 + [5] * 100)
    values, y = (random.random((2500, 300)) < 0.003) * 1, groups < 20
    grouped = chisift.score(values, y, method, groups=groups)
    plain = chisift.score(values, y, "chi2")
    assert (grouped.log10_pvalue >= plain.log10_pvalue - 1e-6).all()


@pytest.mark.parametrize("method", ["chi2", "chi2_docs"])
def test_text_matrices_and_selectors_agree(method):
    expected = chisift.score(X, Y, method, groups=SPEAKERS).pvalue
    names = np.char.add("speaker ", SPEAKERS.astype(str)).tolist()
    for found in (
        chisift.count_text(TEXTS, Y, groups=names).score(method).pvalue,
        chisift.count(X, Y, groups=names).score(method).pvalue,
        chisift.Selector(method).fit(X, Y, groups=names).pvalues_,
    ):
        np.testing.assert_allclose(found, expected, 1e-6)
    selector = chisift.TextSelector(method, alpha=0.05).fit(TEXTS, Y, groups=names)
    assert selector.get_feature_names_out().tolist() == ["w00"]


def test_a_group_may_span_batches_and_files(tmp_path):
    halves = (slice(0, None, 2), slice(1, None, 2))
    total = sum(chisift.count_text(TEXTS[at], Y[at], groups=SPEAKERS[at]) for at in halves)
    total.save(tmp_path / "counts")
    expected = chisift.score(X, Y, "chi2_docs", groups=SPEAKERS).pvalue
    for counts in (total, chisift.load(tmp_path / "counts")):
        np.testing.assert_allclose(counts.score().pvalue, expected, 1e-6)


def test_details_count_the_groups_that_have_each_feature():
    counts = chisift.count_text(TEXTS, Y, groups=SPEAKERS)
    having = dict(zip(WORDS, pd.DataFrame(X > 0).groupby(SPEAKERS).any().sum(), strict=True))
    top = counts.top(30, details=True)
    assert top["feature"][top["class"] == 1][0] == "w00"
    assert (top["log_ratio"] > 0).all()
    for table in (top, counts.score(details=True), counts.lookup(WORDS[:3])):
        assert all(row["groups"] == having[row["feature"]] for row in table.to_dicts())
    means = chisift.score(X, Y, "chi2", groups=SPEAKERS, feature_names=WORDS, details=True)
    assert all(row["groups"] == having[row["feature"]] for row in means.to_dicts())


def test_a_table_names_its_column_of_groups():
    frame = pd.DataFrame(X[:, :9], columns=WORDS[:9]).assign(y=Y, speaker=SPEAKERS)
    scores = chisift.score(frame, "y", groups="speaker", details=True)
    assert scores.features.tolist() == WORDS[:9]
    assert scores.select(alpha=0.05).tolist() == [0]
    top = chisift.count(frame, "y", groups="speaker").top(1, classes=0, details=True)
    assert (top["feature"][0], top["groups"][0]) == ("w00 = 0", 40)


@pytest.mark.parametrize(
    ("selector", "data"),
    [(chisift.Selector, X), (chisift.TextSelector, TEXTS)],
    ids=["matrix", "text"],
)
def test_metadata_routing_hands_groups_to_the_selectors(selector, data):
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(selector(alpha=0.01).set_fit_request(groups=True), MultinomialNB())
        found = cross_validate(
            model, data, Y, cv=GroupKFold(4), params={"groups": SPEAKERS}, return_estimator=True
        )
    assert [len(each[0].get_feature_names_out()) for each in found["estimator"]] == [1] * 4


def test_an_identifier_that_repeats_points_to_groups():
    scores = chisift.score(pd.DataFrame({"patient_id": SPEAKERS + 1000, "x": X[:, 0]}), Y)
    assert "'patient_id' looks like an identifier" in scores.notes[0]
    assert "groups" in scores.notes[0]
    visits = pd.DataFrame({"patient_id": np.arange(len(Y)) // 3 + 1000, "x": X[:, 0]})
    assert "groups" in chisift.score(visits, Y).not_ranked["patient_id"]


def test_too_few_groups_is_said():
    at = SPEAKERS < 4
    counts = chisift.count(X[at], Y[at], groups=SPEAKERS[at])
    assert counts.score().pvalue.min() == pytest.approx(1 / 3, 0.02)
    for result in (counts.score(), counts.top(), counts.lookup(0)):
        assert "too few groups to show anything: no p-value can be under 0.33" in repr(result)


def test_too_few_groups_for_the_corrected_level_is_said():
    at = SPEAKERS < 10  # which can be shuffled in 126 ways
    scores = chisift.score(X[at], Y[at], groups=SPEAKERS[at])
    assert "among 30: no p-value can be under 0.0079" in scores.notes[0]
    with pytest.warns(UserWarning, match="under 0.0079, and alpha=0.1 asks for 0.0033"):
        assert not len(pickle.loads(pickle.dumps(scores)).select(alpha=0.1))
    assert not any("too few" in note for note in chisift.score(X, Y, groups=SPEAKERS).notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1, 0]}, "groups has 3 values for 4 rows"),
        ({"groups": ["a", None, "b", "b"]}, "groups has a missing value.*row 1"),
        ({"groups": [1, np.nan, 2, 2]}, "groups has a missing value.*row 1"),
        ({"groups": np.eye(4)}, "Give one"),
        ({"groups": [0, 0, 1, 1], "method": "pmi"}, "no meaning.*chi2_docs"),
    ],
)
def test_bad_groups(options, message):
    with pytest.raises(ValueError, match=message):
        chisift.score(np.eye(4), [0, 0, 1, 1], **options)


def test_convention_speeches_by_speaker(shared):
    rows = pd.read_parquet(shared / "convention.parquet")
    scores = chisift.count_text(rows.text, rows.party, groups=rows.speaker).score()
    assert len(scores.select(alpha=0.05)) >= 15
