"""What the table, the plot and the page of a comparison all read of it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Floats
from chisift.options import METRICS

if TYPE_CHECKING:
    from chisift.results.comparison import Comparison


def how_judged(result: Comparison) -> str:
    """Say which rows the classifiers were tested on."""
    return "On the test set" if result.n_folds == 1 else f"{result.n_folds}-fold cross-validation"


def metrics_of(result: Comparison) -> dict[str, str]:
    """Return the metrics that a comparison has, with their titles."""
    return {name: title for name, title in METRICS.items() if name in result.baseline}


def curves_of(result: Comparison, metric: str) -> dict[str, Floats]:
    """Return, for each method, a row each of sizes, scores and errors."""
    points = np.array([result["k"], result[metric], result[f"{metric}_se"]])[:, 1:]
    methods = result["method"][1:]
    return {name: points[:, methods == name] for name in dict.fromkeys(methods)}
