"""A classifier's score against the number of features that each method keeps."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chisift.results.metrics import curves_of, metrics_of
from chisift.results.plots.style import GREY, Sheet

if TYPE_CHECKING:
    from chisift.results.comparison import Comparison

#: Marks and dashes tell the methods apart where colours do not.
_MARKERS, _DASHES = "osD^v<>PXh", ("-", "-.", ":")


def comparison_figure(result: Comparison, ax: Any) -> Figure:
    """Draw each metric that there is an Axes for, the one that decides first."""
    metrics = sorted(metrics_of(result), key=lambda metric: metric != result.metric)
    n_keys = len(set(result["method"])) + 1
    sheet = Sheet.of(ax, [1.7 + 0.08 * n_keys / len(metrics)] * len(metrics))
    for axes, metric in zip(sheet.axes, metrics, strict=False):
        _draw(axes, result, metric)
        axes.set_ylabel(f"{metrics_of(result)[metric]} (± standard error)", **sheet.type)
    sheet.name_axis("x", "Features kept")
    handles, labels = sheet.axes[0].get_legend_handles_labels()
    sheet.explain(dict(zip(labels, handles, strict=True)))
    return sheet.figure


def _draw(axes: Axes, result: Comparison, metric: str) -> None:
    baseline, chosen = result.baseline, result.recommended
    for i, (name, (x, y, error)) in enumerate(curves_of(result, metric).items()):
        marker, dashes = _MARKERS[i % len(_MARKERS)], _DASHES[i % len(_DASHES)]
        (line,) = axes.plot(x, y, marker=marker, linestyle=dashes, markersize=3, lw=1, label=name)
        line.set_zorder(2 + (name == chosen["method"]))
        axes.fill_between(x, y - error, y + error, color=line.get_color(), alpha=0.12, lw=0)
    name = "all features" + " (recommended)" * (chosen == baseline)
    axes.axhline(baseline[metric], color=GREY, linestyle="--", linewidth=0.8, label=name)
    if chosen != baseline:
        at = chosen["k"], chosen[metric]
        axes.scatter(*at, 90, "none", edgecolors="black", zorder=4, label="recommended")
    axes.set_xscale("log")
    sizes = sorted(set(result["k"][1:].tolist()))
    sizes = sizes[:: -(-len(sizes) // 6)]
    axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
    axes.minorticks_off()
    axes.grid(alpha=0.25)
