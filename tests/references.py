"""Every measure written out plainly, in exact arithmetic, sharing no code with chisift."""

import itertools
from collections import Counter
from fractions import Fraction
from statistics import NormalDist

import mpmath
import numpy as np
from scipy import stats
from sklearn.feature_extraction.text import TfidfTransformer

HALF = Fraction(1, 2)


def sample(n_rows=40, n_features=12, n_classes=3, seed=0, density=0.35):
    """Return counts with an empty, a full and a rare column, and classes of unequal size."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 6, (n_rows, n_features)) * (rng.random((n_rows, n_features)) < density)
    X[:, 1], X[:, 2], X[:, 3] = 0, 1, np.arange(n_rows) == 5
    shares = np.arange(1, n_classes + 1)
    y = rng.choice(n_classes, n_rows, p=shares / shares.sum())
    y[:n_classes] = np.arange(n_classes)
    return X, y


def assert_close(found, expected):
    """Require the promised accuracy: 1e-9, relative or absolute."""
    assert np.shape(found) == np.shape(expected)
    expected = np.asarray(expected, float)
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, equal_nan=False)


def exact(values):
    return np.frompyfunc(Fraction, 1, 1)(np.asarray(values).astype(object))


def indicator(y):
    y = np.asarray(y)
    return y.astype(bool) if y.ndim == 2 else y[:, None] == np.unique(y)


def log2(ratio):
    with mpmath.workdps(50):
        return Fraction(str(mpmath.log(mpmath.mpf(ratio.numerator) / ratio.denominator, 2)))


def _observed_and_expected(table):
    table = np.array(table, object)
    expected = np.outer(table.sum(1), table.sum(0)) / (table.sum() or Fraction(1))
    return [(o, e) for o, e in zip(table.flat, expected.flat, strict=True) if e]


def pearson(table, yates=False):
    cells = _observed_and_expected(table)
    return sum(max(abs(o - e) - HALF * yates, 0) ** 2 / e for o, e in cells)


def info_gain(table):
    bits = sum(o * log2(o / e) for o, e in _observed_and_expected(table) if o)
    return bits / (np.sum(table) or 1)


def g2(table):
    return 2 * np.log(2) * float(np.sum(table) * info_gain(table))


def shape_of(table):
    """Return the numbers of levels and classes that occur."""
    return tuple(int(np.count_nonzero(np.sum(table, axis))) for axis in (1, 0))


def cramers_v(table):
    smaller = min(shape_of(table)) - 1
    return float(pearson(table) / (np.sum(table) * smaller)) ** 0.5 if smaller > 0 else 0


def entropy(margin):
    return -sum(n / sum(margin) * log2(n / sum(margin)) for n in margin if n)


def gain_ratio(table):
    return info_gain(table) / (entropy(np.sum(table, 1)) or 1)


def symmetrical_uncertainty(table):
    return 2 * info_gain(table) / (entropy(np.sum(table, 0)) + entropy(np.sum(table, 1)) or 1)


def goodness_of_fit(table):
    observed, rows = (np.array(row, object) for row in table)
    expected = observed.sum() * rows / rows.sum()
    return sum((o - e) ** 2 / e for o, e in zip(observed, expected, strict=True) if e)


def _z(rate):
    return NormalDist().inv_cdf(min(max(float(rate), 0.0005), 0.9995))


#: Measures of a table with any number of classes, and what its second row holds.
OF_TABLES = {
    "chi2": (goodness_of_fit, "sizes"),
    "chi2_docs": (pearson, "rows"),
    "chi2_tokens": (pearson, "tokens"),
    "g2": (g2, "rows"),
    "g2_tokens": (g2, "tokens"),
    "info_gain": (info_gain, "rows"),
}
#: Measures of A, B, C, D and the occurrences in the class. ``None`` leaves the class out.
OF_CELLS = {
    "chi2_tf": lambda a, b, c, d, s: pearson([[a, b], [c, d]]) * (log2(1 + s / a) if a else 1),
    "pmi": lambda a, b, c, d, s: log2(a * (a + b + c + d) / (a + b) / (a + c)) if a else None,
    "bns": lambda a, b, c, d, s: abs(_z(a / (a + c)) - _z(b / (b + d))),
    "odds_ratio": lambda a, b, c, d, s: log2((a + HALF) * (d + HALF) / (b + HALF) / (c + HALF)),
    "ngl": lambda a, b, c, d, s: np.sign(a * d - b * c) * float(pearson([[a, b], [c, d]])) ** 0.5,
    "gss": lambda a, b, c, d, s: (a * d - b * c) / (a + b + c + d) ** 2,
}
OF_LEVELS = {
    "chi2_categorical": pearson,
    "info_gain_categorical": info_gain,
    "cramers_v": cramers_v,
    "gain_ratio": gain_ratio,
    "symmetrical_uncertainty": symmetrical_uncertainty,
}
PER_CLASS = [*OF_TABLES, *OF_CELLS]
UNLABELLED = ["doc_freq", "term_strength"]
TESTS = ["chi2", "chi2_docs", "chi2_tokens", "g2", "g2_tokens", "chi2_categorical"]


def _column(X, weights, method):
    """Return the two rows of every feature's table, for the rows that have these weights."""
    held = np.flatnonzero(weights)
    X, weights = np.asarray(X)[held], weights[held]
    second = OF_TABLES[method][1] if method in OF_TABLES else "rows"
    first = weights @ exact(X if second != "rows" else X > 0) + Fraction(0)
    whole = first.sum() if second == "tokens" else weights.sum()
    return first, whole - first * (second != "sizes")


def one_class(X, inside, outside, method, yates=False):
    """Return each feature's ``(score, Δ, A, B)``, given the rows' weights on the two sides."""
    (A, C), (B, D) = _column(X, inside, method), _column(X, outside, method)
    found = []
    for a, b, c, d, s in zip(A, B, C, D, _column(X, inside, "chi2")[0], strict=True):
        if 0 in ((a + b, c, d) if method == "chi2" else (a + b, c + d, a + c, b + d)):
            score = 0
        elif method in OF_CELLS:
            score = OF_CELLS[method](a, b, c, d, s)
        else:
            score = OF_TABLES[method][0]([[a, b], [c, d]], *[True] * yates)
        found.append((score, a * d - b * c, a, b))
    return found


def _sides(y, weights):
    """Return the rows' weights in and outside each class that has any weight."""
    Y = indicator(y)
    weights = exact(np.ones(len(Y)) if weights is None else weights)
    return [(weights * mine, weights * ~mine) for mine in Y.T if (weights * mine).any()]


def _combined(by_class, df, sides, y, combine):
    columns = list(zip(*by_class, strict=True))
    if combine == "avg":
        sizes = np.array([inside.sum() for inside, _ in sides])
        return [sizes @ [each or 0 for each in column] / sizes.sum() for column in columns], None
    best = [max((each for each in column if each is not None), default=0) for column in columns]
    tries = 1 if len(sides) == 2 and np.ndim(y) == 1 else len(sides)
    return best, np.minimum(tail(best, df) * tries, 1)


def tail(statistic, df):
    return np.nan_to_num(stats.chi2.sf(np.array(statistic, float), df), nan=1)


def scores(X, y, method, combine, weights=None, yates=False):
    """Return the scores, and the p-values that they would have as a test."""
    sides = _sides(y, weights)
    if combine != "joint":
        by_class = [[row[0] for row in one_class(X, *each, method, yates)] for each in sides]
        return _combined(by_class, 1, sides, y, combine)
    tables = np.array([_column(X, inside, method) for inside, _ in sides]).T
    found = [OF_TABLES[method][0](table) for table in tables]
    return found, tail(found, len(sides) - 1)


def crosstab(column, groups, missing):
    """Return a levels × groups table; ``None`` is the missing value."""
    levels = dict.fromkeys([*column, None])
    rows = {v: [sum(g[np.equal(column, v)], Fraction(0)) for g in groups] for v in levels}
    unknown = np.array(rows.pop(None) if missing != "level" else [])
    table = np.array(list(rows.values()), object).reshape(-1, len(groups))
    if missing == "spread" and table.sum():
        return table + np.outer(table.sum(1) / table.sum(), unknown)
    return table


def level_scores(X, y, method, combine, weights=None, missing="level"):
    """Like `scores`, for a categorical method."""
    sides, formula, columns = _sides(y, weights), OF_LEVELS[method], np.array(X, object).T
    if combine == "joint":
        tables = [crosstab(column, [side[0] for side in sides], missing) for column in columns]
        found = [formula(table) for table in tables]
        return found, tail(found, [np.prod(np.maximum(shape_of(t), 1) - 1) for t in tables])
    tables = [[crosstab(column, each, missing) for column in columns] for each in sides]
    df = [shape_of(table)[0] - 1 for table in tables[0]]
    return _combined([map(formula, each) for each in tables], df, sides, y, combine)


def turns(X, y, method, k=0, weights=None, closed=()):
    """Return ``{feature: score}`` in the order taken; the first ``k`` picks are by ``cover``."""
    picks, counted = {}, _sides(y, weights)

    def take(table):
        marking = [j for j, row in enumerate(table) if row[1] > 0 and j not in {*picks, *closed}]
        if not marking:
            return None
        best = max(marking, key=lambda j: float(f"{float(table[j][0]):.11e}"))
        picks[best] = table[best][0]
        return best

    waiting = [(inside.copy(), outside) for inside, outside in counted]
    while waiting and len(picks) < k:
        inside, outside = waiting.pop(0)
        if (best := take(one_class(X, inside, outside, method))) is not None:
            inside[X[:, best] > 0] /= 2
            waiting.append((inside, outside))
    tables = [one_class(X, *each, method) for each in counted]
    for _, table in itertools.product(range(X.shape[1]), tables):
        take(table)
    return picks


def term_strength(X, related):
    vectors = TfidfTransformer().fit_transform(X).toarray()
    cosines = vectors @ vectors.T
    pairs = [pair for pair in itertools.combinations(range(len(X)), 2) if cosines[pair] > 0]
    pairs.sort(key=lambda pair: -cosines[pair])
    in_first, in_both = Counter(), Counter()
    for pair in pairs[: round(len(X) * related / 2)]:
        for x, y in (pair, pair[::-1]):
            in_first.update(np.flatnonzero(X[x]))
            in_both.update(np.flatnonzero(X[x] * X[y]))
    return [in_both[j] / (in_first[j] or 1) for j in range(X.shape[1])]
