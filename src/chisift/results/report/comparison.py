"""What the page of a comparison shows, with the geometry of its charts."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Plain
from chisift.display import counted
from chisift.files.formats import FilePath
from chisift.results.metrics import curves_of, how_judged, metrics_of
from chisift.results.report.page import Heading, write_page

if TYPE_CHECKING:
    from chisift.results.comparison import Comparison

#: The edges of the plotting area, in the units of the chart's view box.
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 392, 22, 262
#: The room at its right end for the baseline's own point.
_FOR_ALL = 44


def write_comparison(path: FilePath, result: Comparison, heading: Heading | None = None) -> None:
    """Write the page of a comparison."""
    marked = {"recommended": result.recommended, "best": result.best, "baseline": result.baseline}
    metrics = sorted(metrics_of(result), key=lambda metric: metric != result.metric)
    content = {
        "result": result,
        "facts": {"Method": _method(result)},
        "marked": marked,
        "charts": [_chart(result, metric, marked) for metric in metrics],
        "area": {"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
    }
    rows = [
        row | {"marks": _marks(row, marked), "recommended": row == result.recommended}
        for row in result.to_dicts()
    ]
    data = {"rows": rows, "metrics": metrics_of(result)}
    write_page(path, "comparison.html", heading or Heading(), content, data)


def _method(result: Comparison) -> str:
    how = (
        "scored on a separate test set"
        if result.n_folds == 1
        else f"scored by {how_judged(result)}, the features being chosen inside each fold"
    )
    return (
        f"A classifier was trained on the features that each method keeps, and {how}. "
        f"The baseline keeps all {counted(result.baseline['k'], 'feature')}. "
        f"The recommendation goes by {metrics_of(result)[result.metric]}."
    )


def _marks(row: Plain, marked: dict[str, Plain]) -> list[str]:
    return [name for name, each in marked.items() if each == row]


def _ticks(low: float, high: float) -> list[float]:
    """Return a few round numbers that span a range of scores."""
    step = next((step for step in (0.01, 0.02, 0.05, 0.1) if high - low <= 6 * step), 0.2)
    last = max(math.ceil(high / step), 1)
    return [step * i for i in range(min(math.floor(low / step), last - 1), last + 1)]


def _chart(result: Comparison, metric: str, marked: dict[str, Plain]) -> Plain:
    sizes, baseline = sorted({row["k"] for row in result.to_dicts()[1:]}), result.baseline
    scores, errors = np.array([(row[metric], row[f"{metric}_se"]) for row in result.to_dicts()]).T
    ticks = _ticks(max((scores - errors).min(), 0), min((scores + errors).max(), 1))
    low, high, end = ticks[0], ticks[-1], _RIGHT - 14

    def x(size: float) -> float:
        share = math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0]) if sizes[1:] else 0.5
        return round(_LEFT + 14 + share * (end - _FOR_ALL - _LEFT - 14), 1)

    def y(score: float) -> float:
        return round(float(_BOTTOM - (score - low) / (high - low) * (_BOTTOM - _TOP)), 1)

    def point(row: Plain) -> tuple[float, float]:
        return end if row == baseline else x(row["k"]), y(row[metric])

    return {
        "title": metrics_of(result)[metric],
        "x_ticks": [(x(k), f"{k:,}") for k in sizes[:: math.ceil(len(sizes) / 7)]] + [(end, "all")],
        "y_ticks": [(y(tick), f"{tick:.2f}") for tick in ticks],
        "marks": {name: point(row) for name, row in marked.items()},
        "curves": {
            name: [(x(k), y(f1), y(f1 - se), y(f1 + se)) for k, f1, se in zip(*curve, strict=True)]
            for name, curve in curves_of(result, metric).items()
        },
    }
