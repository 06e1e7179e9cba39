"""What the page of a comparison shows, with the geometry of its charts."""

import math
from typing import Any

import numpy as np

from chisift.evaluation.comparison import METRICS, Comparison, title

#: The edges of the plotting area, in the units of the chart's view box.
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 380, 12, 232


def comparison_content(result: Comparison) -> dict[str, Any]:
    """Return the template's variables."""
    return {
        "result": result,
        "charts": [_chart(result, metric) for metric in METRICS],
        "area": {"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
        "cautions": [],
    }


def _chart(result: Comparison, metric: str) -> dict[str, Any]:
    sizes = np.unique(result["k"][1:]).tolist()
    low = math.floor(result[metric].min() * 10 - 1e-9) / 10
    high = math.ceil(result[metric].max() * 10) / 10

    def x(size: float) -> float:
        share = math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0]) if sizes[1:] else 0.5
        return round(_LEFT + 10 + share * (_RIGHT - _LEFT - 20), 1)

    def y(score: float) -> float:
        return round(float(_BOTTOM - (score - low) / (high - low) * (_BOTTOM - _TOP)), 1)

    return {
        "title": title(metric),
        "x_ticks": [(x(size), f"{size:,}") for size in sizes[:: math.ceil(len(sizes) / 8)]],
        "y_ticks": [(y(tick), f"{tick:.1f}") for tick in np.arange(low, high + 0.01, 0.1)],
        "baseline": y(result.baseline[metric]),
        "curves": {
            name: [(x(k), y(f1), y(f1 - se), y(f1 + se)) for k, f1, se in zip(*curve, strict=True)]
            for name, curve in result._curves(metric).items()
        },
    }
