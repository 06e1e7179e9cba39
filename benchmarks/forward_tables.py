"""`forward` beside mRMR and joint mutual information, on nine small tables."""

import numpy as np
from sklearn import datasets
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold

import chisift
from benchmarks import data

_FILES = ("vote", "weka/credit-g", "weka/diabetes", "weka/glass", "weka/labor")
_SIZES, _BINS = (3, 5, 10), 10


def rows():
    ways = {
        "`forward`": lambda X, y: _ours(X, y, "forward"),
        "mRMR": lambda X, y: _greedy(X, y, _mrmr),
        "Joint mutual information": lambda X, y: _greedy(X, y, _jmi),
        "`chi2_categorical` alone": lambda X, y: _ours(X, y, None),
    }
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    by_table = [
        np.mean([_accuracies(ways.values(), X, y, *fold) for fold in folds.split(X, y)], axis=0)
        for X, y in _tables()
    ]
    for way, scores in zip(ways, np.mean(by_table, axis=0), strict=True):
        yield {"Accuracy": way} | {
            f"{k} columns": f"{score:.3f}" for k, score in zip(_SIZES, scores, strict=True)
        }


def _tables():
    """Yield each table as numbers: a category by its place among the levels, and -1 if missing."""
    for name in _FILES:
        rows = chisift.read(data.FOLDER / f"{name}.arff")
        frame = rows.X.to_pandas()
        columns = [x if x.dtype.kind in "if" else x.factorize()[0] for _, x in frame.items()]
        yield np.nan_to_num(np.column_stack(columns), nan=-1), _codes(np.asarray(rows.y))
    X, y = datasets.load_svmlight_file(data.FOLDER / "heart_scale")
    yield X.toarray(), _codes(y)
    for load in (datasets.load_wine, datasets.load_breast_cancer, datasets.load_digits):
        yield load(return_X_y=True)


def _accuracies(ways, X, y, train, test):
    """Every way sees the same levels, cut on the training rows."""
    levels, known = np.column_stack([_levels(x) for x in X[train].T]), {}

    def accuracy(columns):
        if columns not in known:
            model = ExtraTreesClassifier(random_state=0).fit(X[np.ix_(train, columns)], y[train])
            known[columns] = model.score(X[np.ix_(test, columns)], y[test])
        return known[columns]

    orders = [way(levels, y[train]) for way in ways]
    return [[accuracy(tuple(sorted(order[:k]))) for k in _SIZES] for order in orders]


def _codes(values):
    return np.unique(values, return_inverse=True)[1]


def _levels(x):
    if len(np.unique(x)) > _BINS + 1:
        x = np.searchsorted(np.quantile(x, np.arange(1, _BINS) / _BINS), x)
    return _codes(x)


def _ours(X, y, combine):
    k = min(max(_SIZES), X.shape[1])
    return chisift.Selector("chi2_categorical", k, combine=combine).fit(X, y).ranking_[:k]


def _information(a, b):
    joint = np.zeros((a.max() + 1, b.max() + 1))
    np.add.at(joint, (a, b), 1 / len(a))
    apart = np.outer(joint.sum(axis=1), joint.sum(axis=0))
    return (joint[joint > 0] * np.log(joint[joint > 0] / apart[joint > 0])).sum()


def _mrmr(x, chosen, y):
    return _information(x, y) - _information(x, chosen)


def _jmi(x, chosen, y):
    return _information(x * (chosen.max() + 1) + chosen, y)


def _greedy(X, y, criterion):
    """Take the most informative column, and then the best by its mean against those taken."""
    order, totals = [np.argmax([_information(x, y) for x in X.T])], np.zeros(X.shape[1])
    while len(order) < min(max(_SIZES), X.shape[1]):
        totals += [criterion(x, X[:, order[-1]], y) for x in X.T]
        totals[order] = -np.inf
        order.append(totals.argmax())
    return order
