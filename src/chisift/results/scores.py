"""The results of scoring: one score for each feature, and the features that mark each class."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from chisift.arrays import Array, Flags, Floats, Plain
from chisift.counting.table import names_at
from chisift.errors import public, whole_number
from chisift.options import picked
from chisift.pipeline.analysis import Analysis
from chisift.results.printed import (
    Printed,
    lists_columns,
    n_shown,
    printed_lists,
    printed_ranking,
    ranking_columns,
)
from chisift.results.tabular import MOST_SHOWN, Listed, Reported, Tabular
from chisift.selection.rules import SelectionRule
from chisift.stats.lists import Lists
from chisift.stats.ranking import Ranking, best_first, has_low_expected

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@public
class Scores(Reported, Tabular):
    """The score of every feature. Made by `chisift.score` and `Counts.score`.

    Each array has the shape ``(n_features,)`` and is in the order of the columns, which the terms
    of any free text follow. Printed or converted, this is a table of the features, best first.

    Attributes
    ----------
    method : str
        The measure's name.
    combine : str or None
        How the classes were combined; ``None`` if the measure needs no labels.
    score : ndarray
        Each feature's statistic.
    eligible : ndarray of bool
        Which features are ranked. The others fall outside ``min_df`` or ``max_df``, or are
        `not_ranked`. They score 0, rank last, are never selected and are left out of tables.
    """

    _found: Ranking

    def __init__(self, ranking: Ranking, analysis: Analysis | None) -> None:
        self._found, self._analysis = ranking, analysis
        self.method, self.combine = ranking.method, ranking.combine
        self.score, self.eligible = ranking.score, ranking.eligible

    def __getstate__(self) -> Plain:
        from chisift.results.pickling import scores_state

        return scores_state(self._found, self._analysis)

    def __setstate__(self, state: Plain) -> None:
        from chisift.results.pickling import restored_scores

        Scores.__init__(self, *restored_scores(state))

    @cached_property
    def features(self) -> Array:
        """The features' names, or their column numbers if they have none."""
        return names_at(self._found.names, np.arange(len(self.score)))

    @cached_property
    def pvalue(self) -> Floats | None:
        """P-values, worked out when first read; 0 below about 1e-308.

        ``None`` if the method is no test, or if no valid value can be had, as `notes` then says.
        """
        return self._found.pvalues

    @property
    def log10_pvalue(self) -> Floats | None:
        """log₁₀ of the p-values, which never underflows."""
        return self._found.log10_p if self._found.test else None

    @cached_property
    def df(self) -> Array | None:
        """Degrees of freedom; ``None`` where there is no test."""
        test = self._found.test
        return np.full(len(self.score), test.df, np.int64) if test else None

    @property
    def low_expected(self) -> Flags | None:
        """Which features have an expected count under 5, where textbook p-values are too small."""
        test = self._found.test
        return has_low_expected(test.least_expected) if test else None

    @property
    def corrected(self) -> Floats | None:
        """A table's scores less what chance gives to so many levels; ``None`` for other data.

        For ``chi2_categorical`` and ``cramers_v`` this is Bergsma's corrected V.
        """
        return self._found.corrected() if self._found.corrected else None

    @property
    def readings(self) -> list[str] | None:
        """How each column was read, such as ``"10 bins"``; ``None`` unless they are a table's."""
        describe = self._found.describe
        return describe(np.arange(len(self.score))) if describe else None

    @property
    def not_ranked(self) -> dict[str | int, str]:
        """The columns that are not ranked, such as identifiers, each with the reason."""
        reasons = {j: str(why) for j, why in self._found.excluded.items() if why}
        return dict(zip(self.features[list(reasons)].tolist(), reasons.values(), strict=True))

    @cached_property
    def ranking(self) -> Array:
        """Column numbers, best first. Ties go to the earlier column."""
        return best_first(self._found.sort_key)

    def select(
        self,
        k: int | str | None = None,
        *,
        percentile: float | None = None,
        threshold: float | None = None,
        alpha: float | None = None,
        control: str = SelectionRule.control,
    ) -> Array:
        """Return the column numbers that one rule keeps, best first.

        The arguments are those of `Selector`. Without any, the best 10 are kept.
        """
        return picked(SelectionRule, locals()).apply(self._found)

    def plot(self, n: int | None = None, kind: str | None = None, *, ax: Any = None) -> "Figure":
        """Draw the best ``n`` features, and return the Matplotlib figure.

        Parameters
        ----------
        n : int, optional
            How many features to draw. By default, those that are printed.
        kind : {"score", "effect"}, optional
            Bars of the scores or, where those do not compare, of −log₁₀ p or the corrected scores;
            or effect sizes with their 95% intervals, which for a table's columns are bars of
            Cramér's V. By default, the effects if the table has some that compare.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure is as wide as a journal's column.
        """
        from chisift.results.plots.features import ranking_figure

        n = self._n_printed() if n is None else whole_number("n", n, least=1)
        return ranking_figure(self._found, self._analysis, n, kind, ax)

    def __len__(self) -> int:
        return len(self._found)

    def _title(self) -> str:
        return self._found.title

    def _columns(self, n_rows: int | None = None) -> dict[str, Array]:
        analysis = self._analysis
        if analysis and (analysis.listing.details or analysis.method.is_adjusted):
            analysis.counts.check_rows()
        return ranking_columns(self._found, analysis, n_rows)

    def _n_printed(self) -> int:
        return min(n_shown(self._analysis), MOST_SHOWN)

    def _printed(self) -> Printed:
        columns = self._columns(self._n_printed())
        return printed_ranking(self._found, self._analysis, columns)


@public
class TopFeatures(Reported, Listed):
    """A table of the features that mark each class. Made by `Counts.top` and `Counts.lookup`.

    The columns are ``class, rank, feature, score, log10_p, in_class, outside``; ``top["feature"]``
    gives one as an array, and iterating gives the rows as dictionaries. ``log10_p`` is that of the
    class's own test, with no correction for the number of features. ``in_class`` and ``outside``
    count the rows that have the feature or, for a token measure, its occurrences.

    The genes of an AnnData object also have ``in_share`` and ``out_share``: the plain shares of the
    cells that express them, in the class and outside it, whatever the method and the covariates.

    The levels of a table also have ``rows``, the class's share of them (``class_rate``, with its
    limits) and of the other rows (``rest_rate``), ``lift``, and ``woe``, the weight of evidence.

    Attributes
    ----------
    method : str
        The measure's name.
    """

    _found: Lists

    def __init__(self, lists: Lists, analysis: Analysis | None) -> None:
        super().__init__(lists_columns(lists, analysis))
        self.method, self._found, self._analysis = lists.method, lists, analysis

    def __getstate__(self) -> Plain:
        from chisift.results.pickling import lists_state

        return lists_state(self._found, self._analysis)

    def __setstate__(self, state: Plain) -> None:
        from chisift.results.pickling import restored_lists

        TopFeatures.__init__(self, *restored_lists(state))

    def plot(self, kind: str | None = None, *, ax: Any = None) -> "Figure":
        """Draw a panel for each class, or each feature that was looked up; return the figure.

        Parameters
        ----------
        kind : {"score", "rate", "effect", "frequency"}, optional
            Bars of the scores; a table's levels as rates with 95% intervals, against the overall
            rate; effect sizes with 95% intervals; or frequency against effect size, among the
            other features. By default levels are drawn as rates, details as effects, and any
            other list as scores.
        ax : matplotlib.axes.Axes or a list of them, optional
            Where to draw: one Axes for each panel or, but for ``"frequency"``, one for them all.
            By default a new figure is as wide as a journal's column, if the panels fit in one.
        """
        from chisift.results.plots.features import lists_figure

        return lists_figure(self._found, self._analysis, kind, ax)

    def _printed(self) -> Printed:
        return printed_lists(self._found, self._analysis)

    def _title(self) -> str:
        return f"{'Top features' if 'rank' in self._data else 'In each class,'} by {self.method}"
