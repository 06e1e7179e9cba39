"""The result of `compare`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from chisift.arrays import Array, Floats, Plain
from chisift.display import counted
from chisift.errors import public
from chisift.files.formats import FilePath
from chisift.options import METRICS
from chisift.results.metrics import how_judged, metrics_of
from chisift.results.printed import Printed
from chisift.results.tabular import Listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@public
class Comparison(Listed):
    """How a classifier did with each method and number of features. Made by `chisift.compare`.

    The columns are ``method, k, macro_f1, macro_f1_se, micro_f1, micro_f1_se``, and then
    ``roc_auc, roc_auc_se`` if that is the metric. The first row, with
    the method ``"all"``, is the baseline without selection. A standard error is the folds' standard
    deviation over the root of their number or, for a fixed test set, comes from resampling it.

    Attributes
    ----------
    metric : str
        The column that `best` and `recommended` go by.
    n_folds : int
        The number of folds; 1 for a fixed test set.
    notes : list of str
        What a reader should know, such as which columns were left out as identifiers.
    """

    def __init__(
        self,
        columns: dict[str, Array],
        metric: str,
        n_folds: int,
        warnings: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__(columns)
        self.metric, self.n_folds, self._warnings = metric, n_folds, list(map(str, warnings))
        self.notes = list(notes)

    def __getstate__(self) -> Plain:
        told = {"warnings": self._warnings, "notes": list(map(str, self.notes))}
        return {"columns": self._data, "metric": self.metric, "n_folds": self.n_folds} | told

    def __setstate__(self, state: Plain) -> None:
        # The releases before 0.3 pickled their attributes, and the first had no warnings.
        columns = state.get("columns") or state["_data"]
        told = state.get("warnings") or state.get("_warnings", ()), state.get("notes", ())
        Comparison.__init__(self, columns, state["metric"], state["n_folds"], *told)

    @classmethod
    def of(
        cls,
        settings: Sequence[tuple[str, int]],
        scores: Floats,
        metric: str,
        warnings: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> "Comparison":
        """Summarise scores of the shape (folds, settings, 1 + resamples, metrics)."""
        if len(scores) == 1:
            errors = scores[0, :, 1:].std(axis=1, ddof=1)
        else:
            errors = scores[:, :, 0].std(axis=0, ddof=1) / np.sqrt(len(scores))
        methods, sizes = zip(*settings, strict=True)
        columns = {"method": np.array(methods, object), "k": np.array(sizes)}
        for i, name in enumerate(list(METRICS)[: scores.shape[-1]]):
            columns |= {name: scores[:, :, 0, i].mean(axis=0), f"{name}_se": errors[:, i]}
        return cls(columns, metric, len(scores), warnings, notes)

    @property
    def baseline(self) -> Plain:
        """The row of all the features."""
        return self.to_dicts()[0]

    @property
    def best(self) -> Plain:
        """The row with the highest score, which may be the baseline."""
        return max(self, key=lambda row: (row[self.metric], -row["k"]))

    @property
    def recommended(self) -> Plain:
        """The row with the fewest features whose score is within one standard error of the best."""
        floor = self.best[self.metric] - self.best[f"{self.metric}_se"]
        close = (row for row in self if row[self.metric] >= floor)
        return min(close, key=lambda row: (row["k"], -row[self.metric]))

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw each metric against the number of features, and return the Matplotlib figure.

        Given one Axes as ``ax``, it draws only the `metric` that decides.
        """
        from chisift.results.plots.comparison import comparison_figure

        return comparison_figure(self, ax)

    def report(self, path: FilePath) -> None:
        """Write an HTML page."""
        from chisift.results.report.comparison import write_comparison
        from chisift.results.report.page import Heading

        write_comparison(path, self, Heading(notes=self.notes, warnings=self._warnings))

    def _title(self) -> str:
        return how_judged(self)

    def _printed(self) -> Printed:
        return printed_comparison(self)

    @property
    def advice(self) -> str:
        """The recommendation in a sentence."""
        row, best = self.recommended, self.best
        choice = "all" if row["method"] == "all" else f"{row['method']} with"
        why = (
            "the best score"
            if row == best
            else f"the fewest within one standard error of the best, {best[self.metric]:.3f}"
        )
        return (
            f"Recommended: {choice} {counted(row['k'], 'feature')} "
            f"({METRICS[self.metric]} {row[self.metric]:.3f}: {why})."
        )


def printed_comparison(result: Comparison) -> Printed:
    """Show each setting's scores with their standard errors, and the recommendation."""
    columns = {"method": result["method"], "features": result["k"]}
    for name, title in metrics_of(result).items():
        scores = (f"{row[name]:.3f} ± {row[f'{name}_se']:.3f}" for row in result)
        columns[title] = np.array(list(scores), object)
    return Printed(columns, result[result.metric], [*result.notes, result.advice])
