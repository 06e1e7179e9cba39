"""Matplotlib figures. Terms and labels are drawn as they are, never as formulas."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Flags, Floats
from chisift.atomic import replacing
from chisift.display import printable, shortened
from chisift.errors import UsageError, warn
from chisift.files.formats import PICTURES, FilePath
from chisift.results.report.comparison import curves_of, metrics_of
from chisift.results.report.pairs import HeatMap
from chisift.stats.lists import Lists
from chisift.stats.ranking import Ranking

if TYPE_CHECKING:
    from chisift.results.comparison import Comparison

if TYPE_CHECKING:
    from chisift.selection.pairs.found import PairList

try:
    import matplotlib.pyplot as plt
    from matplotlib import font_manager
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch, Rectangle
    from matplotlib.ticker import PercentFormatter
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "Plots need Matplotlib. Install it with: pip install matplotlib"
    ) from error

_MOST_PANELS, _PANELS_A_ROW = 120, 4
_PRESENT, _ABSENT, _HATCH = "#2f6db5", "#b4530a", "////"


@dataclass(frozen=True)
class _Panel:
    """One chart of bars."""

    title: object
    names: Array
    lengths: Floats
    absent: Flags


def ranking_figure(ranking: Ranking, n: int) -> Figure:
    """Draw a bar for each of the best ``n`` features, as long as what the order follows."""
    names, lengths = ranking.columns(n)["feature"], ranking.bars[ranking.best(n)]
    measure = ranking.method
    if not ranking.has_bars_of_scores:
        is_corrected = ranking.order is None and ranking.merit is not None
        measure = f"{measure}, beyond chance" if is_corrected else "−log₁₀ p"
    measure += ", when it was taken" if ranking.order is not None else ""
    return _bar_charts([_Panel(ranking.title, names, lengths, np.zeros(len(names), bool))], measure)


def lists_figure(lists: Lists) -> Figure:
    """Draw a bar chart for each class. A feature that marks it by its absence is hatched."""
    labels, names, scores = lists.columns["class"], lists.columns["feature"], lists.columns["score"]
    rows = {label: labels == label for label in dict.fromkeys(labels.tolist())}
    panels = [_Panel(label, names[at], scores[at], lists.absent[at]) for label, at in rows.items()]
    return _bar_charts(panels, lists.method)


def comparison_figure(result: Comparison) -> Figure:
    """Draw each metric against the number of features, and a level line for all of them."""
    with _style():
        size = (4.6 * len(metrics_of(result)) + 2, 4)
        figure, grid = plt.subplots(
            1, len(metrics_of(result)), figsize=size, squeeze=False, layout="constrained"
        )
        for axes, (metric, title) in zip(grid.flat, metrics_of(result).items(), strict=True):
            for i, (name, (x, y, error)) in enumerate(curves_of(result, metric).items()):
                (line,) = axes.plot(x, y, marker="osD^v<>PXh"[i % 10], markersize=4, label=name)
                line.set_zorder(2 + (name == result.recommended["method"]))
                axes.fill_between(x, y - error, y + error, color=line.get_color(), alpha=0.12, lw=0)
            baseline, chosen = result.baseline, result.recommended
            name = "all features" + " (recommended)" * (chosen == baseline)
            axes.axhline(baseline[metric], color="grey", linestyle="--", label=name)
            if chosen != baseline:
                at = chosen["k"], chosen[metric]
                name = f"recommended: {chosen['method']}"
                axes.scatter(*at, 160, "none", edgecolors="black", zorder=4, label=name)
            axes.set(xscale="log", xlabel="features kept", title=title)
            sizes = x[:: -(-len(x) // 8)].tolist()
            axes.set_xticks(sizes, [f"{size:,.0f}" for size in sizes])
            axes.minorticks_off()
            axes.grid(alpha=0.25)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def pairs_figure(found: PairList, n: int) -> Figure:
    """Draw a heat map of the class's rate for each of the best ``n`` pairs."""
    maps = [
        HeatMap.of(line, found, has_totals=False) for line in found.lines[: min(n, _MOST_PANELS)]
    ]
    if not (maps := [each for each in maps if each.down]):
        raise ValueError("There is no pair to draw.")
    words = [
        [str(each.line.first), str(each.line.second), each.label, *each.down, *each.across]
        for each in maps
    ]
    texts, fonts = _drawable(words)
    across = min(len(maps), 3)
    down = -(-len(maps) // across)
    with _style(fonts):
        size = (5.2 * across, 4.4 * down)
        figure, grid = plt.subplots(down, across, figsize=size, squeeze=False, layout="constrained")
        for axes, each, (first, second, label, *levels) in zip(
            grid.flat, maps, texts, strict=False
        ):
            image = axes.imshow(each.rates, cmap="Blues", vmin=0, aspect="auto")
            figure.colorbar(image, format=PercentFormatter(1))
            if each.segment is not None:
                corner = each.segment[1] - 0.5, each.segment[0] - 0.5
                axes.add_patch(Rectangle(corner, 1, 1, fill=False, lw=2))
            height, width = each.rates.shape
            axes.set_yticks(range(height), levels[:height], parse_math=False)
            axes.set_xticks(
                range(width), levels[height:], parse_math=False, rotation=30, ha="right"
            )
            axes.set_ylabel(first, parse_math=False)
            axes.set_xlabel(second, parse_math=False)
            axes.set_title(f"rate of {label}", loc="left", parse_math=False)
        for unused in grid.flat[len(maps) :]:
            unused.remove()
    return figure


def save_figure(figure: Figure, path: FilePath) -> None:
    """Write a figure in the format of the path's name, whole or not at all, and close it."""
    try:
        if (suffix := Path(path).suffix.lower()) not in PICTURES:
            raise ValueError(f"Cannot draw {path}. End its name in one of {', '.join(PICTURES)}.")
        with replacing(path) as scratch:
            figure.savefig(scratch, format=suffix[1:], dpi=150)
    finally:
        plt.close(figure)


def _bar_charts(panels: Sequence[_Panel], measure: str) -> Figure:
    if not 0 < len(panels) <= _MOST_PANELS:
        raise UsageError(
            "A figure shows 1 to {most} classes, and this table has {n}. "
            "Choose some with {classes}.",
            most=_MOST_PANELS,
            n=len(panels),
        )
    across = min(len(panels), _PANELS_A_ROW)
    down, bars = -(-len(panels) // across), max(len(panel.names) for panel in panels)
    texts, fonts = _drawable([[panel.title, *panel.names.tolist()] for panel in panels])
    weight = "normal" if fonts else "bold"  # Matplotlib complains of a font that has no bold
    with _style(fonts):
        size = (max(3.2 * across, 6), down * (0.7 + 0.21 * bars) + 0.3)
        figure, grid = plt.subplots(down, across, figsize=size, squeeze=False, layout="constrained")
        for axes, panel, (title, *names) in zip(grid.flat, panels, texts, strict=False):
            drawn = axes.barh(range(len(names)), panel.lengths, color=_PRESENT)
            for i in np.flatnonzero(panel.absent):
                drawn[i].set(facecolor="none", edgecolor=_ABSENT, hatch=_HATCH)
            axes.set_yticks(range(len(names)), names, parse_math=False)
            axes.set_ylim(max(bars, 1) - 0.4, -0.6)
            axes.tick_params(axis="y", length=0)
            axes.locator_params(axis="x", nbins=4)
            axes.set_title(title, loc="left", fontweight=weight, parse_math=False)
        for unused in grid.flat[len(panels) :]:
            unused.remove()
        figure.supxlabel(measure, fontsize="medium")
        if any(panel.absent.any() for panel in panels):
            key = Patch(facecolor="none", edgecolor=_ABSENT, hatch=_HATCH)
            meaning = "absent: rarer in the class than outside it"
            figure.legend([key], [meaning], loc="outside upper right", frameon=False)
    return figure


def _drawable(panels: Sequence[Sequence[object]]) -> tuple[list[list[str]], list[str]]:
    """Return each panel's texts as they can be drawn, and the further fonts that they need."""
    texts = [[shortened(printable(each), 32) for each in panel] for panel in panels]
    fonts, lacking = _fonts_for("".join(map("".join, texts)))
    blanks = dict.fromkeys(map(ord, lacking), "\N{REPLACEMENT CHARACTER}")
    return [[text.translate(blanks) for text in panel] for panel in texts], fonts


def _style(more_fonts: Iterable[str] = ()) -> AbstractContextManager[None]:
    fonts = [*plt.rcParams["font.family"], *more_fonts]
    return plt.rc_context(
        {"font.family": fonts, "axes.spines.top": False, "axes.spines.right": False}
    )


def _fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Return the further fonts that a text needs, and the characters that no font has."""
    lacking, fonts = set(text), list[str]()
    for family in plt.rcParams["font.family"]:
        lacking -= _drawn_by(
            font_manager.findfont(font_manager.FontProperties(family=[family])), lacking
        )
    drawn = {name: _drawn_by(path, lacking) for name, path in _installed()} if lacking else {}
    while best := max(drawn, key=lambda name: len(drawn[name] & lacking), default=None):
        if not drawn[best] & lacking:
            break
        fonts.append(best)
        lacking -= drawn[best]
    if lacking:
        warn(
            "No installed font that Matplotlib can use has {characters}{more}, so the plot leaves "
            "them out. Install the Noto font for their script (fonts-noto-core or fonts-noto-cjk "
            "on Debian; for emoji, the black-and-white Noto Emoji), or write a report, which uses "
            "the browser's fonts.",
            characters=" ".join(sorted(lacking)[:5]),
            more=f" and {len(lacking) - 5:,} more characters" if len(lacking) > 5 else "",
        )
    return fonts, lacking


def _installed() -> Iterator[tuple[str, str]]:
    """Yield each family with the file of its plainest face."""
    manager = font_manager.fontManager
    # Matplotlib's list dates from its first run, and so lacks a font installed on our advice.
    for path in sorted({*font_manager.findSystemFonts()} - {f.fname for f in manager.ttflist}):
        try:
            manager.addfont(path)
        except (OSError, RuntimeError):  # damaged, or made of bitmaps
            continue
    faces = sorted(manager.ttflist, key=lambda f: (f.style != "normal", f.weight != 400, f.name))
    for name in dict.fromkeys(face.name for face in faces):
        yield name, next(face.fname for face in faces if face.name == name)


def _drawn_by(path: str, characters: set[str]) -> set[str]:
    try:
        font = font_manager.get_font(path)
    except (OSError, RuntimeError):  # removed since it was listed
        return set()
    if font.get_char_index(0x10FFFF):  # no character: this font has a mere placeholder for each
        return set()
    return {each for each in characters if font.get_char_index(ord(each))}
