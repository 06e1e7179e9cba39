"""Which features each rule keeps."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from references import assert_close, sample
from scipy import stats
from sklearn import feature_selection as sk

import chisift

RNG = np.random.default_rng(0)
Y = np.arange(90) % 3
X = RNG.poisson(2 + np.outer(Y, np.linspace(0, 0.9, 101))) + RNG.random((90, 101))


def kept(X=X, y=Y, method="chi2", **options):
    return chisift.Selector(method, **options).fit(X, y).get_support(indices=True).tolist()


@pytest.mark.parametrize(
    ("options", "theirs"),
    [
        ({}, sk.SelectKBest(sk.chi2)),
        *(({"k": k}, sk.SelectKBest(sk.chi2, k=k)) for k in (0, 1, np.int64(37), 101, "all")),
        *(
            ({"alpha": alpha, "control": control}, rule(sk.chi2, alpha=alpha))
            for control, rule in [
                ("fpr", sk.SelectFpr),
                ("fdr", sk.SelectFdr),
                ("fwe", sk.SelectFwe),
            ]
            for alpha in (0, 1e-9, 0.01, 0.05, 0.5, 1)
        ),
    ],
)
def test_rules_are_scikit_learns(options, theirs):
    assert kept(**options, exact=False) == theirs.fit(X, Y).get_support(indices=True).tolist()


@settings(max_examples=150)
@given(st.integers(1, 101), st.integers(0, 100) | st.sampled_from([0.5, 12.5, 99.9]))
def test_percentile_is_scikit_learns(width, percentile):
    theirs = sk.SelectPercentile(sk.chi2, percentile=percentile).fit(X[:, :width], Y)
    ours = kept(X[:, :width], percentile=percentile)
    if (width - 1) * percentile % 100:
        assert ours == theirs.get_support(indices=True).tolist()
    else:  # the cut falls on a score, and scikit-learn's rounding decides
        assert len(set(ours) ^ set(theirs.get_support(indices=True))) <= 1


@pytest.mark.parametrize(
    "options",
    [
        *({"method": name} for name in ("information_value", "cramers_v", "gain_ratio")),
        {"method": "chi2_categorical"},
        {"method": "chi2_categorical", "merge": True},
        {"method": "chi2_categorical", "bins": "mdl"},
        {"method": "chi2_categorical", "given": np.arange(900) % 4},
        {"method": "chi2_categorical", "groups": np.arange(900) % 12},
    ],
    ids=lambda options: " ".join(map(str, options)) + options["method"],
)
def test_a_threshold_never_passes_over_a_better_ranked_column(options):
    random, y = np.random.default_rng(0), np.arange(900) % 7 % 2
    columns = {f"real {i}": random.random(900) < 0.3 + i / 30 * y for i in range(6)}
    columns |= {f"code {n}": random.integers(0, n, 900).astype(str) for n in (10, 100, 200)}
    scores = chisift.score(pd.DataFrame(columns), y, **options)
    found = [scores.select(threshold=each).tolist() for each in np.geomspace(1e-4, 300, 80)]
    assert all(each == scores.ranking[: len(each)].tolist() for each in found)
    assert len(set(map(len, found))) > 3


def test_a_threshold_is_on_the_scale_of_the_scores():
    random, y = np.random.default_rng(0), np.arange(900) % 2
    frame = pd.DataFrame(random.binomial(3, 0.4 + np.outer(y, np.linspace(0, 0.1, 40))))
    scores = chisift.score(frame, y)
    assert set(scores.select(threshold=10.828)) == set(np.flatnonzero(scores.pvalue <= 0.001))
    values = chisift.score(frame, y, "information_value")
    assert set(values.select(threshold=0.02)) == set(np.flatnonzero(values.corrected >= 0.02))
    textbook = chisift.score(frame, y, exact=False)
    assert set(textbook.select(threshold=10)) == set(np.flatnonzero(textbook.score >= 10))


def test_threshold_keeps_scores_of_at_least_that():
    scores = chisift.score(X, Y, "chi2")
    assert scores.select(threshold=scores.score[scores.ranking[4]]).tolist() == [
        *scores.ranking[:5]
    ]
    assert kept(threshold=6) == np.flatnonzero(scores.score >= 6).tolist()


@pytest.mark.parametrize("method", ["chi2", "chi2_docs", "g2_tokens", "chi2_categorical"])
def test_the_false_discovery_rate_counts_only_features_that_occur(method):
    values = np.floor(X / 3)
    p = chisift.score(values, Y, method, exact=False).pvalue
    expected = np.flatnonzero(stats.false_discovery_control(p) <= 0.2).tolist()
    assert expected
    assert (
        kept(np.hstack([values, np.zeros((90, 500))]), method=method, alpha=0.2, exact=False)
        == expected
    )


@pytest.mark.parametrize("options", [{"k": 3}, {"percentile": 50}])
def test_ties_go_to_the_earlier_column(options):
    assert kept([[0, 1, 1, 2, 1, 1], [0] * 6], [0, 1], **options) == [1, 2, 3]


def test_k_above_the_number_of_features_keeps_all_with_a_warning():
    with pytest.warns(UserWarning, match="k=102 is more than the 101 features"):
        assert len(kept(k=102)) == 101


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"min_df": 7}, [1, 2, 3, 4]),
        ({"min_df": 0.07}, [1, 2, 3, 4]),
        ({"max_df": 29}, [0, 1, 2]),
        ({"min_df": 8, "max_df": 0.29}, [2]),
        ({"min_df": 101}, []),
    ],
)
def test_features_set_aside_stay_aligned(options, expected):
    values, y = np.arange(100)[:, None] < [6, 7, 29, 30, 90], np.arange(100) < 50
    scores = chisift.score(values, y, **options)
    assert np.flatnonzero(scores.eligible).tolist() == expected
    assert_close(scores.score, chisift.score(values, y).score * scores.eligible)
    assert sorted(scores.ranking[: len(expected)]) == sorted(
        scores.to_arrow()["feature"].to_pylist()
    )
    for rule in ({"k": "all"}, {"threshold": 0}, {"alpha": 1}, {"percentile": 100}):
        assert kept(values, y, **options, **rule) == expected


@pytest.mark.parametrize("combine", ["joint", "max", "avg", "round_robin", "cover"])
@pytest.mark.parametrize("rule", [{"k": 6}, {"percentile": 50}])
def test_the_selector_keeps_the_head_of_the_ranking(combine, rule):
    values, y = sample()
    how_many = {"k": 6} if combine == "cover" else {}
    ranking = chisift.score(values, y, "chi2_docs", combine, **how_many).ranking
    selector = chisift.Selector("chi2_docs", combine=combine, **rule).fit(values, y)
    assert selector.ranking_.tolist() == ranking.tolist()
    assert selector.get_support(indices=True).tolist() == sorted(ranking[:6])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 3, "alpha": 0.1}, "Give one of .* not k and alpha"),
        ({"k": -1}, "k, unless it is 'all'"),
        ({"k": 2.5}, "k, unless it is 'all'"),
        ({"k": "most"}, "k, unless it is 'all'"),
        ({"percentile": 101}, "percentile must be"),
        ({"threshold": np.nan}, "threshold must be"),
        ({"alpha": 2}, "alpha must be"),
        ({"control": "fwe"}, "control needs a level"),
        ({"alpha": 0.1, "control": "fwer"}, "Did you mean 'fwe'"),
        ({"alpha": 0.1, "method": "info_gain"}, "no p-values"),
        ({"alpha": 0.1, "combine": "avg"}, "no p-values"),
        ({"threshold": 1, "combine": "cover"}, "threshold has no meaning"),
    ],
)
def test_bad_rules(options, message):
    with pytest.raises(ValueError, match=message):
        kept(**options)
