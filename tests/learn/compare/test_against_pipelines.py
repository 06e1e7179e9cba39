"""`compare` gives what scikit-learn gives with the selection inside each fold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import model_selection as splitting
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import f1_score, make_scorer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MultiLabelBinarizer,
    OneHotEncoder,
)
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import chisift
from chisift.learn.compare.contest import RIVALS

pytestmark = pytest.mark.slow

SCORERS = {
    f"{average}_f1": make_scorer(f1_score, average=average, pos_label=None, zero_division=np.nan)
    for average in ("macro", "micro")
}
FOLDS = splitting.StratifiedKFold(3, shuffle=True, random_state=0)
TFIDF, SVM = TfidfTransformer(sublinear_tf=True), LinearSVC(dual=True, random_state=0)


def assert_agrees(row, steps, X, y, cv=FOLDS):
    found = splitting.cross_validate(
        make_pipeline(*steps), X, y, cv=cv, scoring=SCORERS, error_score="raise"
    )
    for metric in SCORERS:
        scores = found[f"test_{metric}"]
        assert_allclose(row[metric], scores.mean(), err_msg=str(row))
        if len(scores) > 1:
            assert_allclose(row[f"{metric}_se"], scores.std(ddof=1) / np.sqrt(len(scores)))


def selector_of(row, kind=chisift.TextSelector, **options):
    if row["method"] == "all":
        return kind("doc_freq", "all", **options | {"min_df": None})
    method, _, combine = row["method"].removesuffix("+families").partition(":")
    options |= {"families": True} if row["method"].endswith("+families") else {}
    return kind(method, row["k"], combine=combine or None, **options)


@pytest.mark.parametrize(
    ("methods", "options"),
    [
        (None, {}),
        (["pmi", "doc_freq", "term_strength", "chi2_docs:round_robin"], {}),
        (["chi2_docs"], {"ngram_range": (1, 2), "stop_words": "english", "min_df": 3}),
        (["chi2"], {"binary": True, "min_df": 0.02}),
        (["chi2_docs+families"], {"binary": True, "ngram_range": (1, 2), "strip_markup": True}),
    ],
)
def test_texts(methods, options, news):
    result = chisift.compare(*news, methods, [20, 100], cv=3, **options)
    assert len(result) == 1 + 2 * len(methods or [*RIVALS, "with families"])
    for row in result:
        assert_agrees(row, [selector_of(row, **options), TFIDF, SVM], *news)


def test_a_matrix_against_scikit_learn_alone(counts):
    baseline, *rows = chisift.compare(*counts, ["chi2"], [2, 6], cv=3)
    model = [MaxAbsScaler(), LinearSVC(random_state=0)]
    assert_agrees(baseline, model, *counts)
    for row in rows:
        assert_agrees(row, [SelectKBest(chi2, k=row["k"]), *model], *counts)


def test_several_labels_a_row(stories):
    texts, labels = stories
    Y, folds = MultiLabelBinarizer().fit_transform(labels), splitting.KFold(3)
    result = chisift.compare(texts, labels, ["chi2_docs:cover", "chi2"], 30, cv=folds)
    for row in result:
        assert_agrees(row, [selector_of(row), TFIDF, OneVsRestClassifier(SVM)], texts, Y, folds)
    for same in (Y, sparse.csr_array(Y)):
        again = chisift.compare(texts, same, ["chi2_docs:cover", "chi2"], 30, cv=folds)
        assert again.to_dicts() == result.to_dicts()


@pytest.mark.parametrize(
    "classifier",
    [
        RidgeClassifier(),
        DecisionTreeClassifier(random_state=0),
        OneVsRestClassifier(MultinomialNB()),
        MultiOutputClassifier(MultinomialNB()),
        ClassifierChain(MultinomialNB()),
    ],
    ids=lambda each: type(each).__name__,
)
def test_a_classifier_of_several_labels_is_used_as_it_is(classifier, counts):
    X, y = counts
    Y, folds = np.column_stack([y == 0, y < 2, X[:, 3] > 0]).astype(int), splitting.KFold(3)
    _, row = chisift.compare(X, Y, "chi2", 4, cv=folds, classifier=classifier)
    assert_agrees(row, [chisift.Selector(k=4), classifier], X, Y, folds)


def test_a_fixed_test_set_with_classes_and_terms_of_its_own(news):
    texts, labels = [*news[0], "zzzunseen", "zzzunseen words"], np.append(news[1], ["new", "new"])
    test = np.flatnonzero((np.arange(302) >= 200) & (labels != labels[0]))
    train, texts = np.arange(200), np.array(texts, object)
    result = chisift.compare(texts[train], labels[train], k=50, test=(texts[test], labels[test]))
    assert result.n_folds == 1
    assert result.baseline["k"] == chisift.count_text(texts[train]).n_features
    for row in result:
        assert_agrees(row, [selector_of(row), TFIDF, SVM], texts, labels, [(train, test)])
        binomial = np.sqrt(row["micro_f1"] * (1 - row["micro_f1"]) / len(test))
        assert row["micro_f1_se"] == pytest.approx(binomial, rel=0.2)


@pytest.mark.parametrize(
    "classifier",
    [
        MultinomialNB(),
        RidgeClassifier(class_weight={"alt.atheism": 20}),
        make_pipeline(TFIDF, RidgeClassifier()),
        splitting.GridSearchCV(MultinomialNB(), {"alpha": [0.1, 1]}, cv=2),
        GaussianNB(),
    ],
    ids=lambda each: type(each).__name__,
)
def test_any_classifier(classifier, news):
    _, row = chisift.compare(*news, "chi2", 40, cv=3, classifier=classifier)
    dense = [FunctionTransformer(lambda X: X.toarray())] * isinstance(classifier, GaussianNB)
    assert_agrees(row, [selector_of(row), *dense, classifier], *news)
    assert not hasattr(classifier, "classes_")


def test_any_splitter(counts):
    X, y = counts
    by_group = list(splitting.GroupKFold(3).split(X, y, np.arange(90) // 10))
    shuffled = splitting.ShuffleSplit(2, random_state=0)
    for given, cv in [
        (shuffled, shuffled),
        (splitting.TimeSeriesSplit(2), splitting.TimeSeriesSplit(2)),
        (iter(by_group), by_group),
        ([[np.isin(np.arange(90), side) for side in fold] for fold in by_group], by_group),
    ]:
        _, row = chisift.compare(X, y, "chi2", 3, cv=given, classifier=MultinomialNB())
        assert_agrees(row, [chisift.Selector(k=3), MultinomialNB()], X, y, cv)


def test_a_table_of_categories():
    generator, y = np.random.default_rng(0), np.arange(90) % 2
    noisy = np.where(generator.random((90, 4)) < [0.2, 0.9, 0.5, 0.9], 2, y[:, None])
    table = pd.DataFrame(np.array(["a", "b", None])[noisy], columns=list("wxyz"), dtype=object)
    result = chisift.compare(table, y, cv=3)
    assert set(result["method"]) == {
        "all",
        "chi2_categorical",
        "info_gain_categorical",
        "cramers_v",
        "chi2_categorical:forward",
    }
    model = [OneHotEncoder(handle_unknown="ignore"), LinearSVC(random_state=0)]
    assert_agrees(result.baseline, model, table, y)
    for row in list(result)[1:]:
        assert_agrees(row, [selector_of(row, chisift.Selector), *model], table, y)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "classifier", [GaussianNB(), DecisionTreeClassifier(max_depth=2, random_state=0)]
)
def test_roc_auc(n_classes, classifier, counts):
    X, y = counts[0], np.unique(counts[1], return_inverse=True)[1] % n_classes
    result = chisift.compare(X, y, ["chi2"], 3, cv=3, classifier=classifier, metric="roc_auc")
    model = make_pipeline(SelectKBest(chi2, k=3), classifier)
    expected = splitting.cross_val_score(model, X, y, cv=FOLDS, scoring="roc_auc_ovr")
    assert_allclose(result["roc_auc"][1], expected.mean())
    assert "ROC AUC" in result.advice


def test_a_table_is_chosen_from_as_a_selector_would_with_covariates():
    random = np.random.default_rng(0)
    site, y = random.integers(2, size=300), random.integers(2, size=300)
    y[:150] = site[:150]
    dose = random.integers(0, 60, 300) + 25 * y
    frame = pd.DataFrame({"echo": site.astype(str), "dose": dose, "noise": random.random(300)})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(300), "D")
    plain = chisift.compare(frame.assign(dose=dose // 50), y, "chi2_categorical", 1, cv=3)
    given = chisift.compare(frame, y, k=1, cv=3, given=site)
    alone = chisift.compare(frame[["dose", "echo"]], y, "chi2_categorical", 1, cv=3, given=site)
    assert given["method"].tolist() == ["all", "chi2_categorical", "chi2_categorical:forward"]
    assert given["macro_f1"][1] == alone["macro_f1"][1] != plain["macro_f1"][1]


def test_an_error_names_its_column():
    frame = pd.DataFrame({"n": [1, 2] * 6, "town": ["Lyon", "Oslo"] * 6})
    with pytest.raises(ValueError, match="Column 'town'"):
        chisift.compare(frame, [0, 1] * 6, ["chi2"], cv=2)
    frame["id"] = [f"id{row}" for row in range(12)]
    many = pd.concat([frame.assign(id=frame.id + str(copy)) for copy in range(5)])
    (note,) = chisift.compare(many, [0, 1] * 30, ["cramers_v"], cv=2).notes
    assert note.startswith("Not used: 'id'")
