"""Whether ``alpha`` keeps its promise: how often it keeps anything when the labels are shuffled.

Every method that has a p-value meets every setting that it accepts. `benchmarks.power` and
`benchmarks.designs` show that the same tests still find what is real.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from benchmarks.designs import DEEP_STUDIES, STUDIES
from chisift import score
from chisift.stats.registry import MEASURES

ALPHA, SHUFFLES, MOST_KEEPING = 0.05, 100, 10
METHODS = sorted(name for name, each in MEASURES.items() if each.is_test)
_OF_TABLES = ("chi2_categorical", "chi2_trend")
_OF_TOKENS = ("chi2_tokens", "g2_tokens")
_OF_TRENDS = [name for name in METHODS if name.startswith("chi2")]
_ROWS, _FEATURES = 1000, 100


@dataclass
class Noise:
    """Features that have nothing to do with the labels, once those are shuffled by the design."""

    X: np.ndarray
    y: np.ndarray
    options: dict = field(default_factory=dict)
    #: Labels are shuffled only inside each block, and rows of one unit share their label.
    blocks: np.ndarray | None = None
    units: np.ndarray | None = None
    #: Gives the rows' weights from their labels.
    weights: Callable | None = None

    def shuffled(self, random):
        n_rows = len(self.y)
        units = np.arange(n_rows) if self.units is None else self.units
        blocks = np.zeros(n_rows) if self.blocks is None else self.blocks
        _, firsts, units = np.unique(units, return_index=True, return_inverse=True)
        blocks, y = blocks[firsts], self.y[firsts]
        y[np.argsort(blocks, kind="stable")] = y[np.lexsort((random.random(len(y)), blocks))]
        weights = {} if self.weights is None else {"sample_weight": self.weights(y[units])}
        return {"X": self.X, "y": y[units]} | self.options | weights


@dataclass
class Drawn:
    """A study whose labels cannot be shuffled, and which is drawn afresh for each run."""

    shuffled: Callable


def _counts(random, rates=1.0):
    """Counts that come in bursts, from features in a few rows to features in most."""
    means = np.geomspace(0.005, 3, _FEATURES) * rates
    return random.negative_binomial(0.5, 0.5 / (0.5 + means), (_ROWS, _FEATURES))


def _rare(random):
    return (random.random((_ROWS, _FEATURES)) < np.geomspace(0.001, 0.02, _FEATURES)) * 1


def _heavy(random):
    """Log-normal values with σ from 1 to 2, of which half are 0."""
    shape = _ROWS, _FEATURES
    return random.lognormal(0, np.linspace(1, 2, _FEATURES), shape) * (random.random(shape) < 0.5)


def _classes(n_classes):
    return np.char.add("class ", (np.arange(_ROWS) % n_classes).astype(str))


def _cases(share):
    return (np.arange(_ROWS) < share * _ROWS) * 1


def _with_gaps(random, **options):
    X = np.where(random.random((_ROWS, _FEATURES)) < 0.3, np.nan, _counts(random))
    return Noise(X, _cases(0.1), options)


def _levels(random):
    """Codes with up to 200 levels, of which most are rare."""
    most = np.geomspace(2, 200, _FEATURES).astype(int)
    X = np.minimum(random.zipf(1.3, (_ROWS, _FEATURES)), most)
    return Noise(X, _cases(0.03), {"nominal": range(_FEATURES)})


def _whole_numbers(random, **options):
    """Columns that may be codes or measurements, and so are tested both ways."""
    X = random.integers(0, np.linspace(8, 60, _FEATURES).astype(int), (_ROWS, _FEATURES))
    return Noise(X, _cases(0.3), options)


def _amounts(random, n_usual):
    """Columns of 92% zeros, whose other values are drawn from so many amounts."""
    usual = random.lognormal(8, 1, (n_usual, _FEATURES)).round()
    X = np.take_along_axis(usual, random.integers(0, n_usual, (4 * _ROWS, _FEATURES)), 0)
    return Noise(X * (random.random(X.shape) < 0.08), np.tile(_cases(0.1), 4))


def _clusters(random):
    """Half of each column is a tight cluster, among too many values to be kept unrounded."""
    shape = 40 * _ROWS, 10
    X = np.where(random.random(shape) < 0.5, random.uniform(-60, 60, shape), 51.5)
    return Noise(X + 0.002 * random.random(shape), np.tile(_cases(0.1), 40))


def _weighted(random, weights):
    return Noise(_counts(random), _cases(0.1), weights=weights)


def _unequal(random):
    weights = random.lognormal(0, 1, _ROWS)
    return _weighted(random, lambda y: weights)


def _stratified(random, size, with_age=False, with_weights=False):
    """Each stratum has its own rates of the features, and of the class."""
    strata = np.arange(_ROWS) // size
    risk = random.normal(size=strata.max() + 1)[strata]
    y = _classes(2) if size == 2 else (random.logistic(size=_ROWS) < risk - 1) * 1
    given = {"stratum": strata.astype(str)}
    options = {"given": given | ({"age": random.normal(size=_ROWS)} if with_age else {})}
    options |= {"sample_weight": random.lognormal(0, 1, _ROWS)} if with_weights else {}
    return Noise(_counts(random, np.exp(risk)[:, None]), y, options, blocks=strata)


def _grouped(random, n_groups, n_classes=2, within=False, n_strata=1):
    """Groups of very different sizes, each with its own rate of each feature."""
    sizes = random.lognormal(0, 1, n_groups)
    groups = random.choice(n_groups, _ROWS, p=sizes / sizes.sum())
    X = _counts(random, random.lognormal(0, 1, (n_groups, _FEATURES))[groups])
    if within:
        y = (random.random(_ROWS) < random.beta(0.3, 0.3, n_groups)[groups]) * 1
        return Noise(X, y, {"groups": groups}, blocks=groups)
    strata = groups // n_classes % n_strata
    options = {"groups": groups} | ({"given": strata} if n_strata > 1 else {})
    return Noise(X, groups % n_classes, options, blocks=strata, units=groups)


def _over_a_measurement(noise):
    """Give each unit a skewed label that goes with its class, and so with its stratum."""
    units = np.arange(_ROWS) if noise.units is None else noise.units
    spread = np.random.default_rng(1).lognormal(size=_ROWS)[units]
    y = spread + np.unique(noise.y, return_inverse=True)[1]
    return replace(noise, y=y, options=noise.options | {"combine": "trend"})


_TRENDS = {
    "rare features": lambda r: Noise(_rare(r), _classes(2)),
    "heavy tails": lambda r: Noise(_heavy(r), _classes(2)),
    "log-normal weights": _unequal,
    "strata of 5 rows": lambda r: _stratified(r, 5),
    "strata and a measurement": lambda r: _stratified(r, 50, True),
    "20 groups": lambda r: _grouped(r, 20),
    "inside 100 groups": lambda r: _grouped(r, 100, within=True),
}
#: How each setting is made, and the methods that accept it.
SETTINGS = {
    "Rare features": (lambda r: Noise(_rare(r), _classes(2)), METHODS),
    "Rare features, a class of 3%": (lambda r: Noise(_rare(r), _cases(0.03)), METHODS),
    "Bursts, a class of 3%": (lambda r: Noise(_counts(r), _cases(0.03)), METHODS),
    "Bursts, 40 classes": (lambda r: Noise(_counts(r), _classes(40)), METHODS),
    "Bursts, 3 classes, `joint`": (
        lambda r: Noise(_counts(r), _classes(3), {"combine": "joint"}),
        [name for name in METHODS if "joint" in MEASURES[name].combines],
    ),
    "Heavy tails": (lambda r: Noise(_heavy(r), _classes(2)), METHODS),
    "Heavy tails, a class of 3%": (lambda r: Noise(_heavy(r), _cases(0.03)), METHODS),
    "Heavy tails, 40 classes": (lambda r: Noise(_heavy(r), _classes(40)), METHODS),
    "Missing values": (_with_gaps, _OF_TABLES),
    "Missing values, `drop`": (lambda r: _with_gaps(r, missing="drop"), _OF_TABLES[:1]),
    "Missing values, `spread`": (lambda r: _with_gaps(r, missing="spread"), _OF_TABLES[:1]),
    "Many levels, a class of 3%": (_levels, _OF_TABLES[:1]),
    "Whole numbers, as bins and as levels": (_whole_numbers, _OF_TABLES),
    "Mostly zeros": (lambda r: _amounts(r, 4000), _OF_TABLES),
    "Mostly zeros, 60 recurring amounts": (lambda r: _amounts(r, 60), _OF_TABLES),
    "A tight cluster": (_clusters, _OF_TABLES),
    "Merged levels": (lambda r: _whole_numbers(r, merge=True), _OF_TABLES[:1]),
    "Weights that balance the classes": (
        lambda r: _weighted(r, lambda y: (len(y) / 2 / np.bincount(y))[y]),
        METHODS,
    ),
    "Log-normal weights": (_unequal, METHODS),
    "Strata of 2 rows": (lambda r: _stratified(r, 2), METHODS),
    "Strata of 5 rows": (lambda r: _stratified(r, 5), METHODS),
    "Strata of 50 rows": (lambda r: _stratified(r, 50), METHODS),
    "Strata of 2 rows and a measurement": (lambda r: _stratified(r, 2, True), METHODS),
    "Strata of 5 rows and weights": (lambda r: _stratified(r, 5, with_weights=True), METHODS),
    "20 groups": (lambda r: _grouped(r, 20), METHODS),
    "100 groups, 5 classes": (lambda r: _grouped(r, 100, 5), METHODS),
    "100 groups, classes vary inside": (lambda r: _grouped(r, 100, within=True), METHODS),
    "100 groups in 5 strata": (lambda r: _grouped(r, 100, n_strata=5), METHODS),
    **{
        f"A trend, {name}": (lambda r, make=make: _over_a_measurement(make(r)), _OF_TRENDS)
        for name, make in _TRENDS.items()
    },
    **{name: (lambda _, make=make: Drawn(make), METHODS) for name, make in STUDIES.items()},
    **{name: (lambda _, make=make: Drawn(make), _OF_TOKENS) for name, make in DEEP_STUDIES.items()},
}


def shuffles_that_keep_anything(setting, method, n_shuffles=SHUFFLES):
    random = np.random.default_rng(0)
    noise = SETTINGS[setting][0](random)
    runs = (score(**noise.shuffled(random), method=method) for _ in range(n_shuffles))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Nothing is kept")
        return sum(len(scores.select(alpha=ALPHA)) > 0 for scores in runs)


def rows():
    for setting, (_, methods) in SETTINGS.items():
        found = {method: shuffles_that_keep_anything(setting, method) for method in methods}
        assert max(found.values()) <= MOST_KEEPING, (setting, found)
        yield {"Setting": setting} | {f"`{name}`": str(found.get(name, "")) for name in METHODS}
