"""Options that are each right give the right answer together, by every route."""

import pickle
import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import chisift

random = np.random.default_rng(0)
N = 400
Y = random.integers(0, 2, N)
X = random.poisson(1 + 0.6 * Y[:, None] * (np.arange(4) == 0), (N, 4)).astype(float)
SHARES, SITE, GROUPS = random.random(N) + 0.5, random.integers(0, 3, N), random.integers(0, 30, N)
HALVES = slice(0, 150), slice(150, N)


def added(X, y, **design):
    parts = ({name: values[rows] for name, values in design.items()} for rows in HALVES)
    pairs = zip(HALVES, parts, strict=True)
    return sum(chisift.count(X[rows], y[rows], categorical=False, **own) for rows, own in pairs)


def test_frequency_and_sampling_weights_do_not_add():
    one, other, unsaid = (
        chisift.count(X, Y, sample_weight=SITE + 1, weight_type=each)
        for each in ("frequency", "sampling", None)
    )
    for parts in ([one, other], [unsaid, one, other], [pickle.loads(pickle.dumps(one)), other]):
        with pytest.raises(ValueError, match="frequency weights and the other sampling weights"):
            sum(parts)


def test_min_df_does_not_take_the_pvalues_away():
    plain, filtered = (
        chisift.Selector("chi2_tokens", alpha=0.05, min_df=min_df).fit(X, Y, SHARES)
        for min_df in (None, 1)
    )
    assert_allclose(filtered.pvalues_, plain.pvalues_)


def test_strata_add_however_a_label_is_spelt():
    first = chisift.count(X[:150], Y[:150] > 0, given=SITE[:150])
    second = chisift.count(X[150:], np.where(Y, "true", "false")[150:], given=SITE[150:])
    assert_allclose((first + second).score().score, chisift.score(X, Y, given=SITE).score)


def test_a_table_selector_says_why_it_has_no_pvalues():
    selector = chisift.TableSelector(k=2).fit(pd.DataFrame(X), Y, SHARES, groups=GROUPS)
    assert selector.pvalues_ is None
    assert any("sampling weights need" in note for note in selector.notes_)


@pytest.mark.parametrize("design", [{}, {"given": SITE}, {"groups": GROUPS}], ids=list)
def test_a_trend_from_counts_keeps_its_digits_far_from_zero(design):
    expected = chisift.score(X, Y, "chi2_trend", **design)
    found = added(X + 1e9, Y, **design).score("chi2_trend")
    assert_allclose(found.score, expected.score, rtol=1e-5, atol=1e-6)
    assert_allclose(found.log10_pvalue, expected.log10_pvalue, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("method", ["chi2", "chi2_docs", "chi2_trend"])
def test_dense_and_sparse_batches_add_with_several_labels_and_groups(method):
    labels = np.c_[Y, SITE == 0, random.random(N) < 0.3]
    first = chisift.count(X[:150] + 1, labels[:150], categorical=False, groups=GROUPS[:150])
    second = chisift.count(sparse.csr_array(X[150:] + 1), labels[150:], groups=GROUPS[150:])
    expected = chisift.score(X + 1, labels, method, groups=GROUPS)
    assert_allclose((first + second).score(method).log10_pvalue, expected.log10_pvalue, atol=1e-9)


def test_a_trend_against_one_of_three_classes_needs_more_than_plain_counts():
    with pytest.raises(ValueError, match="more of each row's own values"):
        chisift.count(X, SITE).top(method="chi2_trend", against=0)


def test_whole_numbers_that_seldom_recur_are_no_strata_in_batches():
    incomes = random.integers(20_000, 22_000, N)
    frame = pd.DataFrame({"x": X[:, 0] > 1, "income": incomes, "pair": np.arange(N) % 200, "y": Y})
    lazy = dd.from_pandas(frame, npartitions=2)
    with pytest.raises(ValueError, match="seldom recur"):
        chisift.score(lazy.drop(columns="pair"), "y", given="income")
    with pytest.raises(ValueError, match="seldom recur"):
        chisift.Selector(k=1).partial_fit(frame.drop(columns="pair"), "y", given="income")
    # Each pair has one row in each partition, and only their sum shows that it recurs.
    found, expected = (
        chisift.score(each[["x", "pair", "y"]], "y", given="pair") for each in (lazy, frame)
    )
    assert_allclose(found.score, expected.score)


def test_a_group_may_be_in_two_strata_that_were_counted_apart():
    visit, patient = (np.arange(N) >= 200).astype(int), np.arange(N) % 200
    parts = (
        chisift.count(
            X[visit == v], Y[visit == v], given=visit[visit == v], groups=patient[visit == v]
        )
        for v in (0, 1)
    )
    expected = chisift.count(X, Y, given=visit, groups=patient).score()
    assert_allclose(sum(parts).score().log10_pvalue, expected.log10_pvalue)


def test_dask_columns_that_were_persisted_apart_are_refused():
    frame = pd.DataFrame({"k": GROUPS, "text": np.array(["good day", "bad day"])[Y], "y": Y})
    lazy = dd.from_pandas(frame, npartitions=4).set_index("k")
    with pytest.raises(ValueError, match="persist that frame"):
        chisift.count_text(lazy.text.persist(), lazy.y.persist())
    whole = lazy.persist()
    assert_allclose(chisift.count_text(whole.text, whole.y).score().score.max(), N)
    indexed = frame.set_index("k")
    apart = (dd.from_pandas(indexed[name], npartitions=4) for name in ("text", "y"))
    assert_allclose(chisift.count_text(*apart).score().score.max(), N)


def test_forward_takes_weights_as_rows_where_values_are_missing():
    values, weights = np.where(random.random(X.shape) < 0.1, np.nan, X + 5), SITE
    values[weights == 0] *= 10
    found, expected = (
        chisift.score(values[rows], Y[rows], "chi2_trend", "forward", sample_weight=weights[rows])
        for rows in (slice(None), weights > 0)
    )
    assert_allclose(found.score, expected.score, rtol=1e-6)


def test_terms_beside_columns_are_not_filled_in_for_every_group():
    texts = [f"word{i} word{i + 1} and more" for i in range(3000)]
    frame = pd.DataFrame({"body": texts, "plan": np.arange(3000) % 3, "y": np.arange(3000) % 2})
    chisift.score(frame[:50], "y", text="body", groups=np.arange(50))  # which imports and compiles
    tracemalloc.start()
    chisift.score(frame, "y", text="body", groups=np.arange(3000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000 * 8 / 2


def test_text_is_tokenised_once_whatever_the_design():
    seen = []

    def tokenizer(text):
        seen.append(text)
        return text.split()

    texts = [f"text{i} word{i % 7}" for i in range(N)]
    chisift.count_text(texts, Y, sample_weight=SHARES, groups=GROUPS, tokenizer=tokenizer)
    assert [text for text in seen if text in texts] == texts


@pytest.mark.parametrize("scale", [3, 0.7])
@pytest.mark.parametrize("share", [0.3, 0.8])
def test_rows_without_weight_do_not_make_an_identifier_recur(scale, share):
    frame = pd.DataFrame({"email": [f"u{i}@example.org" for i in range(N)], "x": X[:, 0]})
    weights = scale * (0.5 + share > SHARES)
    assert list(chisift.score(frame, Y, sample_weight=weights).not_ranked) == ["email"]
    first, second = (chisift.count(frame[at], Y[at], sample_weight=weights[at]) for at in HALVES)
    assert list((first + second).score().not_ranked) == ["email"]


def test_a_table_of_counts_is_still_one_beside_rows_without_weights():
    frame = pd.DataFrame({"town": [f"town {i % 300}" for i in range(N)]})
    weights = np.where(np.arange(N) < 150, 1, 9)
    first = chisift.count(frame[:150], Y[:150])
    both = first + chisift.count(frame[150:], Y[150:], sample_weight=weights[150:])
    expected = chisift.score(frame, Y, sample_weight=weights)
    assert not expected.not_ranked
    assert_allclose(both.score().score, expected.score)


@pytest.mark.parametrize("design", ["weights", "groups"])
@pytest.mark.parametrize("seed", range(6))
def test_a_trend_from_the_counts_of_values_has_the_p_of_the_rows(design, seed):
    random = np.random.default_rng(seed)
    y, rows = random.random(200) < 0.15, np.arange(200)
    values = random.poisson(0.3 + 1.2 * y[:, None], (200, 5))
    options = {"groups": rows % 15 + 100 * y}
    if design == "weights":
        values[0], options = 500, {"sample_weight": rows % 3}
    found = chisift.count(sparse.csr_array(values), y, categorical=True, **options)
    expected = chisift.score(values, y, "chi2_trend", **options)
    assert_allclose(found.score("chi2_trend").log10_pvalue, expected.log10_pvalue, atol=1e-8)


@pytest.mark.parametrize("design", [{}, {"given": SITE}, {"groups": GROUPS}], ids=list)
@pytest.mark.parametrize("offset", [1.7e9, -1e12])
def test_a_trend_in_a_sparse_matrix_keeps_its_digits_far_from_zero(design, offset):
    values = np.where(SHARES[:, None] < 0.55, np.nan, X)
    far = sparse.csc_array(values + offset * (np.arange(4) % 2 == 0))
    found, expected = (chisift.score(each, Y, "chi2_trend", **design) for each in (far, values))
    assert_allclose(found.score, expected.score, rtol=1e-9)
    assert_allclose(found.log10_pvalue, expected.log10_pvalue, atol=1e-8)
    assert np.nanmax(np.abs(far.data)) > 1e9, "the matrix is left as it was"


def test_free_text_beside_columns_is_refused_where_the_test_is_a_model_of_the_rows():
    frame = pd.DataFrame({"body": [f"word{i % 7} and more" for i in range(N)], "x": X[:, 0]})
    options = {"given": SITE, "sample_weight": SHARES}
    with pytest.raises(ValueError, match="Use TableSelector"):
        chisift.score(frame, Y, text="body", **options)
    assert chisift.TableSelector(k=1, text="body").fit(frame, Y, **options).scores_[0] > 10
