"""One score for each feature."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Flags, Floats, Plain
from chisift.checks import public
from chisift.counting.table import names_at
from chisift.files.archive import FilePath
from chisift.pickles import released_ranking
from chisift.pipeline import FEATURES_KEPT
from chisift.report.findings import Findings, quotable, required
from chisift.results.printing import Printed, printed_ranking, ranking_columns
from chisift.results.tabular import Tabular, stored
from chisift.scoring.ranking import Ranking, SelectionRule, best_first

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@public
class Scores(Tabular):
    """The score of every feature, in the order of the columns. Made by `chisift.score`.

    Printed or converted, it is a table of the features best first.

    Attributes:
        method: The measure's name.
        combine: How the classes were combined; ``None`` if the measure needs no labels.
        score: Shape ``(n_features,)``, like all the arrays here.
        eligible: Which features passed ``min_df`` and ``max_df``. The others score 0, rank last,
            are never selected and are left out of tables.
    """

    _shown = 20

    def __init__(self, ranking: Ranking, findings: Findings | None) -> None:
        self._ranking, self._findings = ranking, findings
        self.method, self.combine = ranking.method, ranking.combine
        self.score, self.eligible = ranking.score, ranking.eligible

    def __getstate__(self) -> Plain:
        findings = stored(self._findings)
        return {"plain": self._ranking.as_plain(), "findings": findings}

    def __setstate__(self, state: Plain) -> None:
        findings = state.get("findings") and Findings.of_plain(state["findings"])
        ranking = Ranking.of_plain(state.get("plain") or released_ranking(state))
        if findings and ranking.test:  # the p-values that alpha goes by come from the table
            ranking = replace(
                ranking, test=pipeline.evidence(findings.counted, findings.request).ranking().test
            )
        Scores.__init__(self, ranking, findings)

    @cached_property
    def features(self) -> Array:
        """The features' names, or their column numbers if they have none."""
        return names_at(self._ranking.names, np.arange(len(self.score)))

    @cached_property
    def pvalue(self) -> Floats | None:
        """P-values; 0 below about 1e-308, and ``None`` where there is no test."""
        return self._ranking.pvalues()

    @cached_property
    def log10_pvalue(self) -> Floats | None:
        """log₁₀ of the p-values, which never underflows; ``None`` where there is no test."""
        return self._ranking.log10_p() if self._ranking.test else None

    @cached_property
    def df(self) -> Array | None:
        """Degrees of freedom; ``None`` where there is no test."""
        test = self._ranking.test
        return np.full(len(self.score), test.df, np.int64) if test else None

    @property
    def low_expected(self) -> Flags | None:
        """Which features have an expected count under 5, too few to trust their p-values."""
        return self._ranking.rough

    @property
    def readings(self) -> list[str] | None:
        """How each column was read, such as ``"10 bins"``; ``None`` unless they are categories."""
        return None if self._ranking.readings is None else list(self._ranking.readings)

    @cached_property
    def ranking(self) -> Array:
        """Column numbers, best first. Ties go to the earlier column."""
        return best_first(self._ranking.merit)

    def select(
        self,
        k: int | str | None = None,
        *,
        percentile: float | None = None,
        threshold: float | None = None,
        alpha: float | None = None,
        control: str = SelectionRule.control,
    ) -> Array:
        """Return the column numbers that one rule keeps, best first. See `chisift.Selector`."""
        return self._ranking.keep(
            SelectionRule(k, percentile, threshold, alpha, control), FEATURES_KEPT
        )

    def plot(self, n: int = 20) -> "Figure":
        """Return a Matplotlib figure with a bar for each of the best ``n`` features."""
        from chisift.report.plots import ranking_figure

        return ranking_figure(self._ranking, n)

    def report(self, path: FilePath, texts: object = None, labels: object = None) -> None:
        """Write an HTML page. Given the counted texts and their labels, it quotes them."""
        from chisift.report.ranking import write_ranking

        write_ranking(path, required(self._findings), self._ranking, quotable(texts, labels))

    def __len__(self) -> int:
        return len(self._ranking)

    def _title(self) -> str:
        return self._ranking.title

    def _columns(self, n_rows: int | None = None) -> dict[str, Array]:
        return ranking_columns(self._ranking, self._findings, n_rows)

    def _printed(self) -> Printed:
        return printed_ranking(self._ranking, self._findings, self._shown)
