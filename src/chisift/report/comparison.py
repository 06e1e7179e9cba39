"""What the page of a comparison shows, with the geometry of its charts."""

import math
from typing import Any

import numpy as np

from chisift.results.comparison import METRICS, Comparison, title

#: The edges of the plotting area, in the units of the chart's view box.
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 380, 12, 232


def comparison_content(result: Comparison) -> dict[str, Any]:
    """Return the template's variables."""
    return {
        "result": result,
        "charts": [_chart(result, metric) for metric in METRICS],
        "area": {"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
        "cautions": [],
        "rows": [_row(row, result.recommended) for row in result],
    }


def _row(row: dict[str, Any], recommended: dict[str, Any]) -> dict[str, Any]:
    scores = (f"{row[metric]:.3f} ± {row[f'{metric}_se']:.3f}" for metric in METRICS)
    return {
        "keys": [row[name] for name in ("method", "k", *METRICS)],
        "cells": [row["method"], f"{row['k']:,}", *scores],
        "recommended": row == recommended,
    }


def _ticks(low: float, high: float) -> list[float]:
    """Return a few round numbers that span a range of scores."""
    step = next((step for step in (0.01, 0.02, 0.05, 0.1) if high - low <= 6 * step), 0.2)
    last = max(math.ceil(high / step), 1)
    return [step * i for i in range(min(math.floor(low / step), last - 1), last + 1)]


def _chart(result: Comparison, metric: str) -> dict[str, Any]:
    sizes = np.unique(result["k"][1:]).tolist()
    scores, errors = result[metric], result[f"{metric}_se"]
    ticks = _ticks(max((scores - errors).min(), 0), min((scores + errors).max(), 1))
    low, high = ticks[0], ticks[-1]

    def x(size: float) -> float:
        share = math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0]) if sizes[1:] else 0.5
        return round(_LEFT + 10 + share * (_RIGHT - _LEFT - 20), 1)

    def y(score: float) -> float:
        return round(float(_BOTTOM - (score - low) / (high - low) * (_BOTTOM - _TOP)), 1)

    return {
        "title": title(metric),
        "x_ticks": [(x(size), f"{size:,}") for size in sizes[:: math.ceil(len(sizes) / 8)]],
        "y_ticks": [(y(tick), f"{tick:.2f}") for tick in ticks],
        "baseline": y(result.baseline[metric]),
        "curves": {
            name: [(x(k), y(f1), y(f1 - se), y(f1 + se)) for k, f1, se in zip(*curve, strict=True)]
            for name, curve in result._curves(metric).items()
        },
    }
