"""What a result hands over for its page or its figure."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Floats, Plain
from chisift.inputs.rows import Rows
from chisift.pipeline import Analysis

#: What `compare` measures, and how people write it.
METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "roc_auc": "ROC AUC"}


@dataclass(frozen=True)
class Trials:
    """The rows of a comparison, the baseline first, and what is concluded from them."""

    rows: list[Plain]
    metric: str
    n_folds: int
    recommended: Plain
    best: Plain
    advice: str

    @property
    def title(self) -> str:
        return "On the test set" if self.n_folds == 1 else f"{self.n_folds}-fold cross-validation"

    @property
    def metrics(self) -> dict[str, str]:
        """The metrics that the rows have, with their titles."""
        return {name: title for name, title in METRICS.items() if name in self.rows[0]}

    def curves(self, metric: str) -> dict[str, Floats]:
        """Return, for each method, a row each of sizes, scores and errors."""
        points = defaultdict(list)
        for row in self.rows[1:]:
            points[row["method"]].append((row["k"], row[metric], row[f"{metric}_se"]))
        return {name: np.array(each).T for name, each in points.items()}


def required(analysis: Analysis | None) -> Analysis:
    """Raise for a result whose pickle has none."""
    if analysis is None:
        raise ValueError(
            "This result's pickle lacks what a report needs: it is from release 0.1.0, or its test "
            "reads the rows. Make it again from its counts or its data."
        )
    analysis.counts.check_rows()
    return analysis


def quotable(texts: object, labels: object) -> list[Rows] | None:
    """Return the texts that a user gave for passages: with their labels, or as `Rows`."""
    if texts is None or isinstance(texts, Rows):
        return None if texts is None else [texts]
    if labels is None:
        raise ValueError("Passages are shown by class. Give labels beside the texts.")
    return [Rows(texts, labels)]
