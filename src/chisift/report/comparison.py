"""What the page of a comparison shows, with the geometry of its charts."""

import math

import numpy as np

from chisift.arrays import Plain
from chisift.files.archive import FilePath
from chisift.report.findings import Trials
from chisift.report.page import Heading, write_page

#: The edges of the plotting area, in the units of the chart's view box.
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 380, 12, 232


def write_comparison(path: FilePath, trials: Trials, heading: Heading | None = None) -> None:
    """Write the page of a comparison."""
    content = {
        "result": trials,
        "charts": [_chart(trials, metric) for metric in trials.metrics],
        "area": {"left": _LEFT, "right": _RIGHT, "bottom": _BOTTOM},
        "cautions": [],
        "rows": [_row(row, trials) for row in trials.rows],
    }
    write_page(path, "comparison.html", heading or Heading([f"{trials.title}."]), content)


def _row(row: Plain, trials: Trials) -> Plain:
    scores = (f"{row[metric]:.3f} ± {row[f'{metric}_se']:.3f}" for metric in trials.metrics)
    return {
        "keys": [row[name] for name in ("method", "k", *trials.metrics)],
        "cells": [row["method"], f"{row['k']:,}", *scores],
        "recommended": row == trials.recommended,
    }


def _ticks(low: float, high: float) -> list[float]:
    """Return a few round numbers that span a range of scores."""
    step = next((step for step in (0.01, 0.02, 0.05, 0.1) if high - low <= 6 * step), 0.2)
    last = max(math.ceil(high / step), 1)
    return [step * i for i in range(min(math.floor(low / step), last - 1), last + 1)]


def _chart(trials: Trials, metric: str) -> Plain:
    sizes = sorted({row["k"] for row in trials.rows[1:]})
    scores, errors = np.array([(row[metric], row[f"{metric}_se"]) for row in trials.rows]).T
    ticks = _ticks(max((scores - errors).min(), 0), min((scores + errors).max(), 1))
    low, high = ticks[0], ticks[-1]

    def x(size: float) -> float:
        share = math.log(size / sizes[0]) / math.log(sizes[-1] / sizes[0]) if sizes[1:] else 0.5
        return round(_LEFT + 10 + share * (_RIGHT - _LEFT - 20), 1)

    def y(score: float) -> float:
        return round(float(_BOTTOM - (score - low) / (high - low) * (_BOTTOM - _TOP)), 1)

    return {
        "title": trials.metrics[metric],
        "x_ticks": [(x(size), f"{size:,}") for size in sizes[:: math.ceil(len(sizes) / 8)]],
        "y_ticks": [(y(tick), f"{tick:.2f}") for tick in ticks],
        "baseline": y(trials.rows[0][metric]),
        "curves": {
            name: [(x(k), y(f1), y(f1 - se), y(f1 + se)) for k, f1, se in zip(*curve, strict=True)]
            for name, curve in trials.curves(metric).items()
        },
    }
