"""Simulated studies with groups, covariates or deep rows, and the power that their tests keep.

Each is drawn afresh for every run. Its features run from rare to common. Their rates differ between
groups, and again between the *samples* of a group, which are its rows of one class. With an
``effect``, the `PLANTED` features are in turn that many times commoner and rarer in class 1.
Without one they are noise, which is how `benchmarks.calibration` takes them.
"""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

import chisift

RATES = np.geomspace(0.003, 1, 200)
PLANTED = np.arange(101, 200, 5)
ALPHA, EFFECT, RUNS = 0.05, 2, 5


def _habits(random, sources, spread):
    """Return each row's factors on the rates: its source's, with the mean 1 and this deviation."""
    if not spread:
        return np.ones((len(sources), 1))
    sources = np.unique(sources, return_inverse=True)[1]
    return random.gamma(spread**-2, spread**2, (sources.max() + 1, len(RATES)))[sources]


def _study(random, effect, groups, y, of_groups=0.5, of_samples=0.3, factors=1.0, **options):
    rates = RATES * _habits(random, groups, of_groups) * factors
    rates = rates * _habits(random, groups * (y.max() + 1) + y, of_samples)
    rates[np.ix_(y == 1, PLANTED)] *= np.resize([effect, 1 / effect], len(PLANTED))
    return {"X": random.poisson(rates), "y": y, "groups": groups} | options


def unequal_groups(random, effect=1, spread=1.0):
    groups = np.repeat(np.arange(120), [100] * 20 + [5] * 100)
    return _study(random, effect, groups, (groups < 20) * 1, spread, 0)


def varied_class(random, effect=1):
    """The smaller class's groups vary twice as much as the others."""
    groups = np.repeat(np.arange(100), 20)
    spreads = np.where(groups[:, None] < 25, 0.5, 0.25)
    factors = 1 + spreads * random.uniform(-1.7, 1.7, (100, len(RATES)))[groups]
    return _study(random, effect, groups, (groups < 25) * 1, 0, 0, factors)


def donors(random, effect=1, n=8, rows=200, share=0.5, n_classes=2):
    groups = np.repeat(np.arange(n), rows)
    y = (random.random(len(groups)) < share) * 1
    return _study(random, effect, groups, y * random.integers(1, n_classes, len(y)))


def some_mixed(random, effect=1):
    """Groups of any size, from those of one class to those that have as much of both."""
    groups = np.repeat(np.arange(60), random.lognormal(3, 1, 60).astype(int) + 1)
    y = random.random(len(groups)) < random.beta(0.3, 0.3, 60)[groups]
    return _study(random, effect, groups, y * 1)


def stray_labels(random, effect=1):
    groups = np.repeat(np.arange(60), 20)
    return _study(random, effect, groups, (groups % 2) ^ (np.arange(1200) % 20 == 0))


def small_groups(random, effect=1):
    groups = np.repeat(np.arange(500), 4)
    return _study(random, effect, groups, (random.random(2000) < 0.3) * 1, 1, 1)


def trial(random, effect=1):
    """Features that are constant in each patient, whose risk is their own, over ten visits."""
    risks = random.beta(1, 1, 80)
    rates = np.tile(RATES, (80, 1))
    rates[np.ix_(risks > 0.5, PLANTED)] *= effect**2
    groups = np.repeat(np.arange(80), 10)
    y = random.random(800) < risks[groups]
    return {"X": random.poisson(rates)[groups], "y": y * 1, "groups": groups}


def across_strata(random, effect=1):
    """Every donor has rows in four batches, which differ in their features and their classes."""
    groups, batches = np.repeat(np.arange(12), 160), np.arange(1920) % 4
    y = random.random(1920) < 0.2 + 0.2 * batches
    return _study(
        random,
        effect,
        groups,
        y * 1,
        factors=_habits(random, batches, 0.7),
        given={"batch": batches.astype(str)},
    )


def covariates(random, effect=1, n_numbers=3, n_categories=0):
    """The features and the class follow covariates that, crossed, leave most rows alone."""
    numbers = random.integers(20, 80, (n_numbers, 1000))
    codes = random.integers(0, 8, (n_categories, 1000))
    parts = [*((numbers - 50) / 17), *(random.normal(size=8)[each] for each in codes)]
    risks = np.sum(parts, axis=0) / np.sqrt(len(parts))
    y = (random.logistic(size=1000) < risks - 1) * 1
    given = {
        f"x{i}": each for i, each in enumerate([*numbers, *np.char.add("L", codes.astype(str))])
    }
    study = _study(
        random, effect, np.arange(1000), y, 1, 0, np.exp(risks / 2)[:, None], given=given
    )
    return study | {"groups": None}


def _depths(random, y):
    return (random.lognormal(0, 0.5, len(y)) * (1 + 3 * y))[:, None]


def deep_groups(random, effect=1, mixed=False):
    groups = np.repeat(np.arange(24), 60)
    y = (random.random(1440) < 0.3 if mixed else groups % 3 == 0) * 1
    return _study(random, effect, groups, y, 0.3, 0.2, _depths(random, y))


def deep_rows(random, effect=1, size=1000, with_age=False):
    """Independent rows with habits of their own, in strata that have theirs."""
    rows, strata = np.arange(1000), np.arange(1000) // size
    age = random.normal(size=1000) * with_age
    risks = random.normal(0, 0.5, 1000)[strata] + age - 1.5
    y = (rows % 2 if size == 2 else random.logistic(size=1000) < risks) * 1
    factors = _depths(random, y) * _habits(random, strata, 0.5)
    factors = factors * np.exp(np.outer(age, random.normal(0, 0.3, len(RATES))))
    given = {"stratum": strata.astype(str)} | ({"age": age} if with_age else {})
    study = _study(random, effect, rows, y, 1, 0, factors, given=given if size < 1000 else None)
    return study | {"groups": None}


#: Studies for every method that takes their options.
STUDIES = {
    "20 groups of 100 rows against 100 of 5": unequal_groups,
    "The same, without habits": partial(unequal_groups, spread=0),
    "25 groups that vary more against 75": varied_class,
    **{f"{n} donors, each with both classes": partial(donors, n=n) for n in (2, 4, 8, 20)},
    "12 donors, a class of 10%": partial(donors, n=12, share=0.1),
    "12 donors, each with 5 classes": partial(donors, n=12, share=0.8, n_classes=5),
    "12 donors, each in 4 strata": across_strata,
    "60 groups, some with both classes": some_mixed,
    "60 groups, each with a stray label": stray_labels,
    "500 groups of 4 rows": small_groups,
    "80 patients, features constant in each": trial,
    "3 whole-number covariates": covariates,
    "5 categorical covariates": partial(covariates, n_numbers=0, n_categories=5),
}
#: Studies in which the rows of class 1 have four times the tokens, which only shares allow for.
DEEP_STUDIES = {
    "A deeper class": deep_rows,
    "A deeper class, strata of 2 rows": partial(deep_rows, size=2),
    "A deeper class, strata of 50 rows": partial(deep_rows, size=50),
    "A deeper class, strata and a measurement": partial(deep_rows, size=50, with_age=True),
    "A deeper class, 24 groups": deep_groups,
    "A deeper class, inside 24 groups": partial(deep_groups, mixed=True),
}


def _by_gee(study, of_tokens):
    """Return what statsmodels keeps: logistic for presence, and Poisson for shares of tokens."""
    import statsmodels.api as sm

    X, groups, given = study["X"], study["groups"], pd.DataFrame(study.get("given") or {})
    if "stratum" in given and given.stratum.nunique() > 100:  # matched pairs are clusters
        groups, given = given.pop("stratum"), pd.DataFrame()
    known = [pd.get_dummies(given, drop_first=True)] if len(given.columns) else []
    terms = np.column_stack([study["y"] == 1, np.ones(len(X)), *known]).astype(float)
    model = {"family": sm.families.Binomial()}
    if of_tokens:
        model = {"family": sm.families.Poisson(), "offset": np.log(X.sum(axis=1) + 1e-9)}

    def pvalue(x):
        if groups is None:  # rows are independent, and only counts can be overdispersed
            return (
                sm.GLM(x, terms, **model)
                .fit(cov_type="HC0" if of_tokens else "nonrobust")
                .pvalues[0]
            )
        return sm.GEE(x, terms, groups, **model).fit().pvalues[0]

    # No finite estimate exists for a feature that one side lacks.
    has_both = [X[side].any(axis=0) for side in (study["y"] == 1, study["y"] != 1)]
    at, pvalues = np.flatnonzero(np.all(has_both, axis=0)), np.ones(X.shape[1])
    with warnings.catch_warnings(action="ignore"):
        pvalues[at] = [pvalue(x) for x in (X if of_tokens else X > 0).T[at] / 1]
    return np.flatnonzero(false_discovery_control(np.nan_to_num(pvalues, nan=1)) < ALPHA)


def _tally(runs):
    real = [np.isin(kept, PLANTED).sum() for kept in runs]
    return f"{np.mean(real):.1f} / {np.mean(list(map(len, runs))) - np.mean(real):.1f}"


def rows():
    warnings.filterwarnings("ignore", "Nothing is kept")
    for name, make in (STUDIES | DEEP_STUDIES).items():
        random, method = np.random.default_rng(0), "chi2_docs" if name in STUDIES else "chi2_tokens"
        studies = [make(random, EFFECT) for _ in range(RUNS)]
        ours = [chisift.score(**each, method=method).select(alpha=ALPHA) for each in studies]
        theirs = [_by_gee(each, name in DEEP_STUDIES) for each in studies]
        yield {"Design": name, "chisift": _tally(ours), "GEE": _tally(theirs)}
