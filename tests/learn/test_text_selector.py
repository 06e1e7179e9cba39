"""`TextSelector` in the place of `CountVectorizer` and `SelectKBest`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from chisift import Selector, TextSelector

TEXTS = ["late goal", "a goal and a cup", "late vote", "vote and tax", "rain and wind", "late rain"]
LABELS = ["sport", "sport", "news", "news", "weather", "weather"]


def test_it_equals_the_scikit_learn_pipeline(posts):
    theirs = make_pipeline(CountVectorizer(), SelectKBest(chi2, k=300)).fit(*posts)
    ours = TextSelector("chi2", k=300, exact=False).fit(*posts)
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()
    assert (ours.transform(posts[0]) != theirs.transform(posts[0])).nnz == 0
    np.testing.assert_allclose(ours.scores_, theirs[1].scores_[theirs[1].get_support()], 1e-9)
    np.testing.assert_allclose(
        ours.pvalues_, theirs[1].pvalues_[theirs[1].get_support()], 1e-9, 1e-300
    )
    assert (np.diff(ours.scores_[ours.ranking_]) <= 0).all()


@pytest.mark.parametrize(
    ("options", "implied"),
    [
        ({"k": 60}, {"method": "info_gain", "combine": "cover"}),
        ({"alpha": 1e-9, "control": "fwe"}, {"method": "chi2_docs"}),
        ({"k": 60, "yates": True}, {"method": "chi2_docs"}),
        ({"method": "chi2_tf", "combine": "cover", "k": 40, "min_df": 3}, {}),
        ({"method": "g2", "combine": "round_robin", "percentile": 1}, {}),
        ({"method": "info_gain", "threshold": 0.05}, {}),
        ({"method": "term_strength", "k": 40}, {}),
    ],
    ids=str,
)
@pytest.mark.slow
def test_it_has_the_methods_and_rules_of_selector(posts, options, implied):
    texts, labels = posts[0][::3], posts[1][::3]
    theirs = make_pipeline(CountVectorizer(), Selector(**options, **implied))
    expected, ours = theirs.fit_transform(texts, labels), TextSelector(**options)
    assert expected.shape[1] > 10
    assert (ours.fit_transform(iter(texts), iter(labels)) != expected).nnz == 0
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


def test_cover_over_streamed_batches_with_new_classes(request):
    labels = [
        [label, "late"][: 1 + ("late" in text)] for text, label in zip(TEXTS, LABELS, strict=True)
    ]
    rows = [np.repeat(np.array(each, object), 4) for each in (TEXTS, labels, range(1, 7))]
    expected = TextSelector(k=5).fit(*rows)
    request.getfixturevalue("tiny_pieces")
    streamed = TextSelector(k=5).fit(*map(iter, rows))
    assert streamed.vocabulary_ == expected.vocabulary_
    np.testing.assert_allclose(streamed.scores_, expected.scores_)


def test_a_pickle_holds_only_the_chosen_terms(posts):
    selector = TextSelector("chi2_docs", 1000, ngram_range=(1, 2), stop_words="english").fit(*posts)
    pickled = pickle.dumps(selector)
    assert len(pickled) < 200_000
    assert (pickle.loads(pickled).transform(posts[0]) != selector.transform(posts[0])).nnz == 0
    with pytest.raises(ValueError, match="chosen terms only"):
        pickle.loads(pickled).partial_fit(TEXTS, LABELS)


def test_partial_fit_equals_one_pass_and_survives_a_bad_batch():
    selector = TextSelector(k=4, min_df=2).partial_fit(TEXTS[:4], LABELS[:4])
    with pytest.raises(ValueError, match="Missing label"):
        selector.partial_fit(["spoiler spoiler"] * 2, ["news", None])
    selector = pickle.loads(pickle.dumps(selector)).partial_fit(["", "?"], ["news", "news"])
    selector.partial_fit(TEXTS[4:], LABELS[4:])
    whole = TextSelector("info_gain", 4, min_df=2, combine="round_robin")
    whole.fit([*TEXTS, "", ""], [*LABELS, "news", "news"])
    assert selector.vocabulary_ == whole.vocabulary_
    np.testing.assert_array_equal(selector.scores_, whole.scores_)
    with pytest.raises(ValueError, match="needs all the rows at once"):
        TextSelector(combine="cover").partial_fit(TEXTS, LABELS)


@pytest.mark.slow
def test_grid_search_in_two_processes(posts):
    pipeline = make_pipeline(TextSelector("chi2_docs"), MultinomialNB())
    search = GridSearchCV(pipeline, {"textselector__k": [5, 500]}, cv=2, n_jobs=2).fit(*posts)
    assert search.best_params_ == {"textselector__k": 500}
    assert search.best_score_ > 0.4


@pytest.mark.parametrize("column", ["body", ["body"]])
def test_column_transformer(column):
    frame = pd.DataFrame({"body": TEXTS, "n": range(6)})
    columns = make_column_transformer((TextSelector(k=3), column), remainder="passthrough")
    assert columns.fit_transform(frame, LABELS).shape == (6, 4)
    names = [name.partition("__")[2] for name in columns.get_feature_names_out()]
    assert names == ["goal", "rain", "vote", "n"]


def test_weights_are_routed():
    with config_context(enable_metadata_routing=True):
        selector = TextSelector("chi2_docs", k=1).set_fit_request(sample_weight=True)
        pipeline = make_pipeline(selector, MultinomialNB().set_fit_request(sample_weight=False))
        pipeline.fit(TEXTS, LABELS, sample_weight=[0, 0, 1, 1, 1, 1])
    assert pipeline[0].vocabulary_ == {"rain": 0}


def test_unknown_and_missing_texts_give_empty_rows():
    selector = TextSelector(k=3).fit(TEXTS, LABELS)
    matrix = selector.transform([None, "unseen words", "GOAL vote goal"])
    assert matrix.toarray().tolist() == [[0, 0, 0], [0, 0, 0], [2, 0, 1]]
    assert [list(row) for row in selector.inverse_transform(matrix)] == [[], [], ["goal", "vote"]]
    assert selector.transform([]).shape == (0, 3)
    with pytest.raises(NotFittedError):
        clone(selector).transform(TEXTS)


def test_k_above_the_vocabulary_keeps_all_with_a_warning():
    with pytest.warns(UserWarning, match="all are kept"):
        assert TextSelector(k=50).fit_transform(TEXTS, LABELS).shape == (6, 8)


@pytest.mark.parametrize(
    "check",
    ["no_attributes_set_in_init", "parameters_default_constructible", "get_params_invariance"],
)
def test_scikit_learn_conventions(check):
    assert getattr(estimator_checks, f"check_{check}")("TextSelector", TextSelector()) is None
