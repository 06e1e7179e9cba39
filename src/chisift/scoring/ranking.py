"""A score for each feature, the test behind it, and the rules that say which features to keep."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags, Floats, Plain
from chisift.checks import number_between, one_of, whole_number
from chisift.counting.forms import Forms
from chisift.counting.table import names_at
from chisift.errors import Message, Option, UsageError, warn
from chisift.significance.chi_squared import log10_pvalues, pvalues, statistic_of
from chisift.strings import Strings

#: The usual least expected count for the chi-squared distribution to be trusted.
LEAST_EXPECTED = 5
_ALL = slice(None)
CONTROLS = ("fpr", "fdr", "fwe")


def has_low_expected(least_expected: Floats) -> Flags:
    """Return which tables have too small an expected count for the chi-squared tail."""
    return least_expected < LEAST_EXPECTED * (1 - 1e-12)


def best_first(values: Floats, n: int | None = None, columns: Array | None = None) -> Array:
    """Return the positions of the ``n`` largest values, or of all, best first.

    ``columns`` settles ties where the positions are not themselves the columns.
    """
    candidates = np.arange(len(values))
    if n is not None and 0 < n < len(values):
        candidates = np.flatnonzero(values >= np.partition(values, -n)[-n])
    if columns is not None:
        candidates = candidates[np.argsort(columns[candidates])]
    return candidates[np.argsort(-values[candidates], kind="stable")[:n]]


def by_p(log10_p: Floats, score: Floats) -> Floats:
    """Return a merit that follows p, where the score settles ties."""
    return 1e-12 * score / (1 + score) - log10_p


@dataclass(frozen=True)
class SelectionRule:
    """At most one of ``k``, ``percentile``, ``threshold`` and ``alpha``."""

    k: int | str | None = None
    percentile: float | None = None
    threshold: float | None = None
    alpha: float | None = None
    control: str = "fdr"

    def __post_init__(self) -> None:
        names = ("k", "percentile", "threshold", "alpha")
        if len(given := [name for name in names if getattr(self, name) is not None]) > 1:
            raise UsageError(
                "Give one of the rules: only one of {k}, {percentile}, {threshold} and {alpha} "
                "can apply, not {one} and {two}.",
                one=Option(given[0]),
                two=Option(given[1]),
            )
        if self.k is not None and self.k != "all":
            whole_number(Message("{k}, unless it is 'all',"), self.k, least=0)
        for name, high in (("percentile", 100), ("alpha", 1), ("threshold", math.inf)):
            if name in given:
                number_between(name, getattr(self, name), -high if high == math.inf else 0, high)
        one_of("control", self.control, CONTROLS)

    @property
    def by_rank(self) -> bool:
        """Whether the rule needs only the order of the features."""
        return self.threshold is None and self.alpha is None

    def how_many(self, n_features: int, default: int) -> int:
        """Return the number to keep, for a rule that goes by rank."""
        if self.percentile is not None:  # as many as SelectPercentile keeps of distinct scores
            share = Fraction(str(self.percentile)) / 100
            return max(math.ceil((n_features - 1) * share), math.floor(n_features * share))
        if self.k == "all":
            return n_features
        return min(n_features, default if self.k is None else int(self.k))

    def significant(self, log10_p: Floats, tested: Flags) -> Flags:
        """Return the tests that pass at ``alpha``, after the correction that ``control`` names."""
        n_tests = np.count_nonzero(tested)
        if not n_tests or not self.alpha:
            return np.zeros_like(tested)
        limit = math.log10(self.alpha / (1 if self.control == "fpr" else n_tests))
        if self.control != "fdr":
            return tested & (log10_p < limit)
        ordered = np.sort(log10_p[tested & (log10_p <= math.log10(self.alpha) + 1e-9)])
        steps = np.log10(np.arange(1, len(ordered) + 1))  # Benjamini and Hochberg's step-up
        passing = ordered[ordered <= limit + steps]
        passed: Flags = tested & (log10_p <= passing.max(initial=-np.inf))
        return passed


@dataclass(frozen=True)
class Test:
    """How scores become p-values."""

    df: int | Array
    least_expected: Floats
    #: The number of tests that the score is the best of.
    n_tests: int | Array = 1
    #: Works out log₁₀ of p-values that hold however small the counts, ``tries`` allowed for.
    log10_valid: Callable[[], Floats] | None = None
    #: Whether those are the test's own p-values, and not only the ones that ``alpha`` goes by.
    calibrated: bool = False
    #: Whether the user chose the textbook p-values, and so needs no warning of them.
    is_chosen: bool = False
    #: Whether the bins were fitted to the labels, so that no p-value is valid.
    is_fitted: bool = False
    #: Whether the valid p-values give the order, as the score overstates rare features.
    sets_order: bool = False

    def df_of(self, features: Array | slice) -> int | Array:
        return self.df if isinstance(self.df, int) else self.df[features]

    def n_tests_of(self, features: Array | slice) -> int | Array:
        return self.n_tests if isinstance(self.n_tests, int) else self.n_tests[features]


@dataclass(frozen=True)
class Combined:
    """What a combiner gives."""

    score: Floats
    test: Test | None = None
    #: The features in the order taken, if that and not the score ranks them.
    order: Array | None = None
    #: Each feature's score standing alone, if ``score`` allows for others.
    alone: Floats | None = None
    #: Which features count as tests; by default, those that occur.
    tested: Flags | None = None
    #: What a feature was taken by, where that is not its score: -log₁₀ p, if df differs.
    taken_by: Floats | None = None


@dataclass(frozen=True)
class Ranking:
    """A `Combined` with its names. Features that are not ``eligible`` score 0 and rank last."""

    method: str
    combine: str | None
    score: Floats
    names: Strings | None
    tested: Flags
    eligible: Flags
    test: Test | None = None
    order: Array | None = None
    alone: Floats | None = None
    n_threads: int | None = None
    #: How each column of a table was read; and what the user was warned of.
    readings: Sequence[str] | None = None
    warnings: Sequence[str] = ()
    #: For stems: the words that they are shown by.
    forms: Forms | None = None
    taken_by: Floats | None = None

    def __len__(self) -> int:
        return int(np.count_nonzero(self.eligible))

    @property
    def title(self) -> str:
        return self.method if self.combine is None else f"{self.method} ({self.combine})"

    @property
    def is_by_p(self) -> bool:
        """Whether the order follows p and not the score, as the features' tests differ."""
        return self.test is not None and bool(np.ptp(self.test.df) or np.ptp(self.test.n_tests))

    @cached_property
    def merit(self) -> Floats:
        """What the order goes by: the turn taken, log p if it must, or else the score."""
        merit = self.score
        if self.order is not None:
            merit = np.zeros(len(merit))
            merit[self.order] = np.arange(len(self.order), 0, -1)
        elif self.test and (self.test.sets_order or (self.is_by_p and self.test.calibrated)):
            merit = by_p(self.log10_valid, self.score)
        elif self.test is not None and self.is_by_p:
            merit = -log10_pvalues(self.score, self.test.df, self.n_threads)
            merit -= np.log10(self.test.n_tests) if np.ptp(self.test.n_tests) else 0
        return merit if self.eligible.all() else np.where(self.eligible, merit, -np.inf)

    @cached_property
    def strength(self) -> Floats:
        """What a bar shows: -log₁₀ p if df differs; else the score's size, if p bears it out."""
        if self.taken_by is not None:
            return self.taken_by
        if self.test and self.test.sets_order and not self.is_by_p:
            earned = statistic_of(self.log10_valid - np.log10(self.test.n_tests))
            return np.where(self.log10_valid < 0, earned, np.minimum(earned, self.score))
        return np.abs(self.log10_p() if self.is_by_p and self.order is None else self.score)

    @cached_property
    def rough(self) -> Flags | None:
        """Which features have an expected count under 5; ``None`` where there is no test."""
        return None if self.test is None else has_low_expected(self.test.least_expected)

    @cached_property
    def log10_valid(self) -> Floats:
        """log₁₀ of the p-values that ``alpha`` goes by."""
        valid = self.test and self.test.log10_valid
        return valid() if callable(valid) else self.log10_p()

    def pvalues(self, features: Array | slice = _ALL) -> Floats | None:
        """Return p-values, or ``None`` where there is no test."""
        if self.test is None:
            return None
        if self.test.calibrated:
            return 10 ** self.log10_p(features)
        p = pvalues(self.score[features], self.test.df_of(features), self.n_threads)
        return np.minimum(p * self.test.n_tests_of(features), 1.0, out=p)

    def log10_p(self, features: Array | slice = _ALL) -> Floats:
        """Return log₁₀ of p-values, or NaN where there is no test."""
        score = self.score[features]
        if self.test is None:
            return np.full(len(score), np.nan)
        if self.test.calibrated:
            return self.log10_valid[features]
        logs = log10_pvalues(score, self.test.df_of(features), self.n_threads)
        return np.minimum(logs + np.log10(self.test.n_tests_of(features)), 0.0)

    def keep(self, rule: SelectionRule, default: int) -> Array:
        """Return the features that pass a rule, best first. ``default`` is k, if it has none."""
        if rule.by_rank:
            if rule.k not in (None, "all") and int(rule.k or 0) > len(self):
                template = "{k} is more than the {n:,} features, so all are kept."
                warn(template, k=Option("k", rule.k), n=len(self))
            return best_first(self.merit, rule.how_many(len(self), default))
        if rule.threshold is not None and self.order is None:
            passing = self.score >= rule.threshold
        elif rule.alpha is not None and self.test is not None:
            if self.test.is_fitted:
                raise UsageError(
                    "{bins:mdl} fits the bins to the labels, which makes p-values too small, so "
                    "{alpha} cannot keep its promise. Use {k}, or give {bins} a number."
                )
            passing = rule.significant(self.log10_valid, self.tested & self.eligible)
            is_textbook = self.test.log10_valid is None and not self.test.is_chosen
            if is_textbook and (
                n := np.count_nonzero(passing & has_low_expected(self.test.least_expected))
            ):
                warn(
                    "{n:,} of the features that {alpha} keeps rest on expected counts under 5, "
                    "where the p-values of {it} are too small. Set rare features aside with "
                    "{min_df}, or use {method:chi2_docs}, whose test is exact.",
                    n=n,
                    it=self.method,
                )
        elif rule.alpha is not None:
            raise UsageError(
                "{title} has no p-values, so {alpha} has no meaning. Use {k} or {percentile}; "
                "or a chi2 or g2 method with {combine:joint} or {combine:max}.",
                title=self.title,
            )
        else:
            raise UsageError(
                "{how} gives an order, so {threshold} has no meaning. Use {k} or {percentile}.",
                how=Option("combine", self.combine),
            )
        kept = np.flatnonzero(passing & self.eligible)
        return kept[best_first(self.merit[kept])]

    def best(self, n: int | None = None) -> Array:
        """Return the best ``n`` eligible features, or all, best first."""
        return best_first(self.merit, len(self) if n is None else min(n, len(self)))

    def columns(self, n_rows: int | None = None) -> dict[str, Array]:
        """Return the table of the best features."""
        best = self.best(n_rows)
        names = names_at(self.names, best)
        columns = {
            "rank": np.arange(1, len(best) + 1),
            "feature": names if self.forms is None else self.forms.commonest(best, names),
            "score": self.score[best],
            "log10_p": self.log10_p(best),
        }
        if self.test is not None and self.rough is not None:
            df = np.full(len(best), self.test.df_of(best), np.int64)
            columns |= {"df": df, "low_expected": self.rough[best]}
        return columns

    def as_plain(self) -> Plain:
        """Return the ranking in built-in and NumPy types."""
        test = self.test and {
            "df": self.test.df,
            "least_expected": self.test.least_expected,
            "tries": self.test.n_tests,
            "log10_p": self.log10_valid if self.test.calibrated else None,
            "sets_order": self.test.sets_order,
        }
        return {
            "method": self.method,
            "combine": self.combine,
            "score": self.score,
            "names": None if self.names is None else self.names.as_plain(),
            "tested": self.tested,
            "eligible": self.eligible,
            "test": test,
            "order": self.order,
            "alone": self.alone,
            "taken_by": self.taken_by,
            "n_threads": self.n_threads,
            "readings": self.readings and list(self.readings),
            "forms": self.forms and self.forms.as_plain(),
            "warnings": list(map(str, self.warnings)),
        }

    @classmethod
    def of_plain(cls, plain: Plain) -> "Ranking":
        """Undo `as_plain`, which keeps valid p-values only if they are the test's own."""
        if test := plain["test"]:
            own = test.get("log10_p")
            valid = None if own is None else own.copy
            traits = {"calibrated": own is not None, "sets_order": test.get("sets_order", False)}
            test = Test(test["df"], test["least_expected"], test["tries"], valid, **traits)
        parts: Plain = {
            "names": plain["names"] and Strings.of_plain(plain["names"]),
            "test": test,
            "forms": plain.get("forms") and Forms.of_plain(plain["forms"]),
        }
        return cls(**plain | parts)
