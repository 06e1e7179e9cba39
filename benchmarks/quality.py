"""Ways of choosing terms, on the test splits of six corpora."""

import numpy as np
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer, label_binarize
from sklearn.svm import LinearSVC

import chisift
from benchmarks import data

_CORPORA = {
    "20news": "20 Newsgroups",
    "reuters": "Reuters",
    "banking": "Banking77",
    "thai": "Wisesight",
    "chinese": "Chinese headlines",
    "sms": "SMS spam",
}
_SIZES = (50, 200, 1000)
_WAYS = ("`forward`", "`info_gain`, `cover`", "`SelectKBest(chi2)`", "L1 logistic", "With families")
_ABOVE_COVER, _BELOW_SCIKIT_LEARN = 0.015, -0.01


def rows():
    scores = []
    for name, title in _CORPORA.items():
        scores.append(_macro_f1(name))
        shown = (" / ".join(f"{each:.3f}" for each in way) for way in scores[-1])
        yield {"Macro-F1 at 50 / 200 / 1,000 terms": title} | dict(zip(_WAYS, shown, strict=True))
    ours, cover, theirs, _, _ = by_way = np.swapaxes(scores, 0, 1)
    yield {"": "Mean"} | {
        way: f"{each.mean():.3f}" for way, each in zip(_WAYS, by_way, strict=True)
    }
    gain, least = (ours - cover).mean(), (ours - theirs).min()
    print(_verdict("Mean gain of forward over cover", gain, _ABOVE_COVER))
    print(_verdict("Least gain of forward over scikit-learn", least, _BELOW_SCIKIT_LEARN))


def _verdict(what, gain, target):
    return f"{what} {gain:+.3f}; target {target:+.3f}" + " **(missed)**" * bool(gain < target)


def _macro_f1(name):
    """Return a score for each way and size. All choose from the same words, or their families."""
    (train, y), (test, truth) = data.split_corpus(name)
    classifier = LinearSVC(random_state=0)
    if name == "reuters":
        binarizer, classifier = MultiLabelBinarizer().fit(y), OneVsRestClassifier(classifier)
        y, truth = binarizer.transform(y), binarizer.transform(truth)
    terms = chisift.TextSelector("doc_freq", "all")
    X, X_test = terms.fit_transform(train), terms.transform(test)
    orders = [
        chisift.Selector(method, max(_SIZES), combine=combine).fit(X, y).ranking_
        for method, combine in (("chi2_docs", "forward"), ("info_gain", "cover"))
    ]
    choices = [[np.sort(order[:k]) for k in _SIZES] for order in orders]
    choices.append([SelectKBest(chi2, k=k).fit(X, y).get_support(indices=True) for k in _SIZES])
    choices.append(_lasso(X, y))

    def trial(columns, X=X, X_test=X_test):
        model = make_pipeline(TfidfTransformer(sublinear_tf=True), classifier)
        predicted = model.fit(X[:, columns], y).predict(X_test[:, columns])
        return f1_score(truth, predicted, average="macro", zero_division=0)

    families = chisift.TextSelector("chi2_docs", max(_SIZES), combine="forward", families=True)
    matrices = families.fit_transform(train, y), families.transform(test)
    with_families = [trial(np.sort(families.ranking_[:k]), *matrices) for k in _SIZES]
    return [*([trial(columns) for columns in way] for way in choices), with_families]


def _lasso(X, y):
    """For each size, the heaviest terms at the strongest L1 penalty that keeps so many."""
    Y = y if np.ndim(y) == 2 else label_binarize(y, classes=np.unique(y))
    X = TfidfTransformer(sublinear_tf=True).fit_transform(X)
    C, weights, choices = 0.02, np.zeros(X.shape[1]), []
    for k in _SIZES:
        while np.count_nonzero(weights) < k and C < 1000:
            C *= 2
            model = LogisticRegression(C=C, l1_ratio=1, solver="liblinear", random_state=0)
            weights = sum(np.abs(model.fit(X, column).coef_[0]) for column in Y.T)
        choices.append(np.sort(np.argsort(-weights, kind="stable")[:k]))
    return choices
