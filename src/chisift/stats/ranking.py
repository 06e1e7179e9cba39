"""A score for each feature, the test behind it, and the order that follows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.counting.table import names_at
from chisift.data.strings import Strings
from chisift.errors import ChangedError
from chisift.stats.significance.tails import log10_pvalues, statistic_of
from chisift.text.forms import Forms

#: The usual least expected count for the chi-squared approximation to be trusted.
LEAST_EXPECTED = 5


def has_low_expected(least_expected: Floats) -> Flags:
    """Return which tables have too small an expected count for the chi-squared approximation."""
    return least_expected < LEAST_EXPECTED * (1 - 1e-12)


def best_first(values: Floats, n: int | None = None, columns: Array | None = None) -> Array:
    """Return the positions of the ``n`` largest values, or of all, best first.

    ``columns`` settles ties where the positions are not themselves the columns.
    """
    if n is not None and 0 < n < len(values):
        candidates = np.flatnonzero(values >= np.partition(values, -n)[-n])
    else:
        candidates = np.arange(len(values))
    if columns is not None:
        candidates = candidates[np.argsort(columns[candidates])]
    return candidates[np.argsort(-values[candidates], kind="stable")[:n]]


def by_p(log10_p: Floats, score: Floats) -> Floats:
    """Return a merit that follows p, where a non-negative score settles ties."""
    return 1e-12 * score / (1 + score) - log10_p


@dataclass(frozen=True)
class Test:
    """How scores become p-values."""

    df: int | Array
    least_expected: Floats
    #: The number of tests that each score is the best of.
    n_tests: int | Array = 1
    #: Works out log₁₀ of the valid p-values. Without it, they are the textbook approximation.
    exact: Callable[[], Floats] | None = None
    #: Whether the features are ordered by p, since equal scores are not equal evidence.
    sets_order: bool = False
    #: No p-value can be smaller, as there are only so many groups, or ways to shuffle the labels.
    least_log10_p: float = -np.inf


@dataclass(frozen=True)
class Ranking:
    """What a way of combining classes gives. `chisift.Scores` is its public face.

    Features that are not ``eligible`` score 0, rank last and are never selected.
    """

    score: Floats
    test: Test | None = None
    #: The features in the order taken, if that and not the score ranks them.
    order: Array | None = None
    #: Each feature's score standing alone, if ``score`` allows for others.
    alone: Floats | None = None
    #: For a page: what allowing for covariates or groups does to each feature's link.
    explained: Array | None = None
    #: Which features count as tests.
    tested: Flags | None = None
    #: What the order follows where that is neither the score nor p: the evidence by which a
    #: feature was taken, or its score less what chance gives to so many levels.
    merit: Floats | None = None
    #: Works out each column's strength, corrected for the number of its levels.
    corrected: Callable[[], Floats] | None = None
    #: What the reader must know to read the result, such as why it has no p-values.
    notes: Sequence[str] = ()
    #: For a trend, each feature's direction and slope, by the names of their columns.
    effects: Mapping[str, Array] = field(default_factory=dict)

    # `rank` fills in the rest.
    method: str = ""
    combine: str | None = None
    #: How many features a method that reads the rows was asked to choose.
    k: int = 0
    #: How many of them the user asked for, if they named a number.
    n_taken: int | None = None
    names: Strings | None = None
    #: For stems: the words that they are shown by.
    forms: Forms | None = None
    passing: Flags | None = None
    #: The columns that are not ranked, each with the reason.
    excluded: Mapping[int, str] = field(default_factory=dict)
    #: Says how some columns of a table were read.
    describe: Callable[[Array], list[str]] | None = None
    #: Why a method that is a test has no p-values here.
    why_no_pvalues: str | None = None
    warnings: Sequence[str] = ()
    #: From a pickle: further columns of the table, best first, that its counts could not give.
    stored_columns: Mapping[str, Array] | None = None

    def __len__(self) -> int:
        return int(np.count_nonzero(self.eligible))

    @cached_property
    def eligible(self) -> Flags:
        """Which features may be selected."""
        return np.ones(len(self.score), np.bool_) if self.passing is None else self.passing

    @property
    def title(self) -> str:
        return self.method if self.combine is None else f"{self.method} ({self.combine})"

    @property
    def is_by_p(self) -> bool:
        """Whether the order follows p and not the score."""
        return self.test is not None and self.test.sets_order

    @cached_property
    def sort_key(self) -> Floats:
        """What the order follows, highest first."""
        key = self.score if self.merit is None else self.merit
        if self.order is not None:
            key = np.zeros(len(key))
            key[self.order] = np.arange(len(self.order), 0, -1)
        elif self.is_by_p:
            textbook = self._textbook
            key = by_p(self.log10_p, -textbook) if self.log10_p is not textbook else -textbook
            # P-values that were capped at 1 would tie.
            key = np.where(key > 0, key, self._uncapped)
        return key if self.passing is None else np.where(self.passing, key, -np.inf)

    @property
    def has_bars_of_scores(self) -> bool:
        """Whether the scores compare. Those of columns with different numbers of levels do not."""
        is_log_p = self.is_by_p and self.test is not None and np.ndim(self.test.df) > 0
        return self.merit is None and not is_log_p

    @cached_property
    def bars(self) -> Floats:
        """What a bar shows: the score, or the corrected score or −log₁₀ p that takes its place."""
        if self.merit is not None:
            return np.maximum(self.merit, 0)
        return np.abs(self.score if self.has_bars_of_scores else self.log10_p)

    @property
    def for_threshold(self) -> Floats:
        """What the order follows, on the scale of the scores.

        An order by p follows the statistic that would have that p with one degree of freedom.
        """
        if self.merit is not None and self.why_no_pvalues:
            return statistic_of(-self.bars)
        if self.test is None or self.test.exact is None or not self.is_by_p:
            return self.score if self.merit is None or self.corrected is None else self.bars
        if np.ndim(self.test.df):
            return statistic_of(self.log10_p)
        earned = statistic_of(self.log10_p - np.log10(self.test.n_tests))
        return np.where(self.log10_p < 0, earned, np.minimum(earned, self.score))

    @cached_property
    def log10_p(self) -> Floats:
        """log₁₀ of the p-values, or NaN where there is no test."""
        if self.test is None:
            return np.full(len(self.score), np.nan)
        if self.test.exact is None:
            return self._textbook
        return np.where(self.eligible, self.test.exact(), 0.0) + 0.0

    @property
    def pvalues(self) -> Floats | None:
        """The p-values, or ``None`` where there is no test."""
        return None if self.test is None else 10**self.log10_p

    @cached_property
    def _textbook(self) -> Floats:
        return np.minimum(-self._uncapped, 0.0) + 0.0

    @cached_property
    def _uncapped(self) -> Floats:
        assert self.test is not None
        return -(log10_pvalues(self.score, self.test.df) + np.log10(self.test.n_tests))

    def settled(self) -> "Ranking":
        """Return the ranking with its p-values worked out or, if that is too late, without any."""
        try:
            self.log10_p  # noqa: B018
        except ChangedError:
            why = "There are no p-values, since X was changed before they were read."
            merit = vars(self).get("sort_key") if self.is_by_p else self.merit
            return replace(
                self, test=None, merit=merit, why_no_pvalues=why, notes=[*self.notes, why]
            )
        return self

    def best(self, n: int | None = None) -> Array:
        """Return the best ``n`` eligible features, or all, best first."""
        n = len(self) if n is None else min(n, len(self))
        if self.order is not None and n <= len(self.order) and self.eligible[self.order[:n]].all():
            return self.order[:n].copy()
        return best_first(self.sort_key, n)

    def columns(self, n_rows: int | None = None) -> dict[str, Array]:
        """Return the table of the best features."""
        best = self.best(n_rows)
        names = names_at(self.names, best)
        columns = {
            "rank": np.arange(1, len(best) + 1),
            "feature": names if self.forms is None else self.forms.commonest(best, names),
            "score": self.score[best],
            "log10_p": self.log10_p[best],
        }
        if self.test is not None:
            columns["df"] = np.broadcast_to(self.test.df, len(self.score))[best].astype(np.int64)
            columns["low_expected"] = has_low_expected(self.test.least_expected[best])
        elif self.corrected is not None and self.merit is not None and not self.why_no_pvalues:
            columns["corrected"] = self.corrected()[best]
        shown = (name for name in ("direction", "level") if name in self.effects)
        return columns | {name: self.effects[name][best] for name in shown}
