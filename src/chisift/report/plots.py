"""Matplotlib figures. Terms and labels are drawn as they are, never as formulas."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from chisift.arrays import Array
from chisift.display import printable, shortened
from chisift.report.findings import Trials
from chisift.scoring.lists import Lists
from chisift.scoring.ranking import Ranking

try:
    import matplotlib.pyplot as plt
    from matplotlib import font_manager
    from matplotlib.figure import Figure
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Plots need Matplotlib. Install it with: pip install matplotlib"
    ) from error

#: Fonts for the scripts that Matplotlib's own lacks; those that are installed are tried in turn.
_FALLBACK_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei"),
    *("Noto Sans Thai", "Noto Sans Devanagari", "Arial Unicode MS", "Nirmala UI"),
)
_MOST_PANELS, _PANELS_A_ROW = 120, 4


def ranking_figure(ranking: Ranking, n: int) -> Figure:
    """Draw a bar for each of the best ``n`` features."""
    best = ranking.columns(n)
    return _bar_charts({ranking.title: (best["feature"], best["score"])}, ranking.method)


def lists_figure(lists: Lists) -> Figure:
    """Draw a bar chart for each class."""
    columns = lists.columns
    rows = {label: columns["class"] == label for label in dict.fromkeys(columns["class"].tolist())}
    bars = {label: (columns["feature"][at], columns["score"][at]) for label, at in rows.items()}
    return _bar_charts(bars, lists.method)


def _bar_charts(panels: Mapping[object, tuple[Array, Array]], measure: str) -> Figure:
    """Draw, for each title, a bar for each of its names and values."""
    if not 0 < len(panels) <= _MOST_PANELS:
        raise ValueError(
            f"A figure shows 1 to {_MOST_PANELS} classes, and this table has {len(panels)}. "
            "Choose some with top(classes=...)."
        )
    across = min(len(panels), _PANELS_A_ROW)
    down, bars = -(-len(panels) // across), max(len(names) for names, _ in panels.values())
    with _style():
        size = (max(3.2 * across, 6), down * (0.7 + 0.21 * bars) + 0.3)
        figure, grid = plt.subplots(down, across, figsize=size, squeeze=False, layout="constrained")
        for axes, (title, (names, values)) in zip(grid.flat, panels.items(), strict=False):
            axes.barh(range(len(names)), values, color="#2f6db5")
            axes.set_yticks(range(len(names)), list(map(_label, names.tolist())), parse_math=False)
            axes.set_ylim(max(bars, 1) - 0.4, -0.6)
            axes.tick_params(axis="y", length=0)
            axes.locator_params(axis="x", nbins=4)
            axes.set_title(_label(title), loc="left", fontweight="bold", parse_math=False)
        for unused in grid.flat[len(panels) :]:
            unused.remove()
        figure.supxlabel(measure, fontsize="medium")
    return figure


def comparison_figure(trials: Trials) -> Figure:
    """Draw each metric against the number of features, and a level line for all of them."""
    panels = {
        title: (trials.curves(name), trials.rows[0][name]) for name, title in trials.metrics.items()
    }
    with _style():
        size = (4.6 * len(panels) + 2, 4)
        figure, grid = plt.subplots(
            1, len(panels), figsize=size, squeeze=False, layout="constrained"
        )
        for axes, (title, (lines, level)) in zip(grid.flat, panels.items(), strict=True):
            for i, (name, (x, y, error)) in enumerate(lines.items()):
                (line,) = axes.plot(x, y, marker="osD^v<>PX*h"[i % 11], markersize=4, label=name)
                axes.fill_between(x, y - error, y + error, color=line.get_color(), alpha=0.12, lw=0)
            axes.axhline(level, color="grey", linestyle="--", label="all features")
            axes.set(xscale="log", xlabel="features kept", title=title)
            sizes = x[:: -(-len(x) // 8)].tolist()
            axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
            axes.minorticks_off()
            axes.grid(alpha=0.25)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _label(value: object) -> str:
    return shortened(printable(value), 32)


def _style() -> AbstractContextManager[None]:
    installed = set(font_manager.get_font_names())
    fonts = [*plt.rcParams["font.family"], *(f for f in _FALLBACK_FONTS if f in installed)]
    return plt.rc_context(
        {"font.family": fonts, "axes.spines.top": False, "axes.spines.right": False}
    )
