"""A class's features by frequency and effect, with those of its list named."""

import itertools
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, StrMethodFormatter
from matplotlib.transforms import Bbox

from chisift.arrays import Array, Floats, Plain
from chisift.display import counted
from chisift.errors import UsageError
from chisift.pipeline.analysis import Analysis
from chisift.results.plots.lettering import Lettering
from chisift.results.plots.style import COLUMN, DARK, GREY, TYPE, Sheet, require_axes
from chisift.results.report.entries import Entries
from chisift.stats.lists import Lists
from chisift.stats.measures.one_class import effect_size_in
from chisift.stats.registry import MEASURES, Counted

#: The most features that are drawn behind those of the lists.
_BEHIND = 3000
_LISTED: Plain = {"marker": "o", "markersize": 3.2, "color": DARK, "linestyle": ""}
_OTHERS: Plain = _LISTED | {"markersize": 2, "color": "#b8b8b8", "markeredgewidth": 0}
_LEADER: Plain = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 2}
_HALO: Plain = {"boxstyle": "square,pad=0.05", "facecolor": "white", "alpha": 0.6, "linewidth": 0}
#: Where a name is tried, nearest first: so many points from its mark, in each of these directions.
_DISTANCES = (4, 11, 19, 28, 38, 50, 64, 80)
_ANGLES = np.radians([0, 180, 90, 270, 45, 135, 315, 225, 20, 160, 340, 200, 70, 110, 290, 250])


def frequency_figure(
    lists: Lists, analysis: Analysis | None, labels: list[object], effect_name: str, ax: Any
) -> Figure:
    """Draw a panel for each of some classes."""
    if not labels or np.isnan(lists.columns["in_class"]).all():
        raise UsageError("This table has no frequencies to draw. Draw its scores or its effects.")
    sheet = Sheet.of(ax, [2.7] * len(labels), width=COLUMN)
    require_axes(sheet, len(labels))
    lettering, names = Lettering([*labels, *lists.columns["feature"]]), lists.columns["feature"]
    others, what = _others(analysis, labels)
    panels = list(zip(sheet.axes, labels, strict=False))
    for axes, label in panels:
        if others is not None:
            axes.plot(*_points(others, label), rasterized=True, **_OTHERS)
        axes.axhline(0, color=GREY, linestyle="--", linewidth=0.8)
        axes.plot(*_points(lists, label), **_LISTED)
        axes.set_xscale("log")
        axes.margins(y=0.12)
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_title(lettering.folded(label, 40), loc="left", **lettering.heading, **sheet.type)
    is_of_tokens = MEASURES[lists.method].counts is Counted.TOKENS
    sheet.name_axis("x", "Occurrences" if is_of_tokens else "Rows that have it")
    sheet.name_axis("y", effect_name, multialignment="center", **lettering.plain)
    keys: dict[str, Artist] = {"listed": Line2D([], [], **_LISTED), what: Line2D([], [], **_OTHERS)}
    sheet.explain({} if others is None or not sheet.is_own else keys)
    sheet.figure.draw_without_rendering()  # which settles how much room there is
    for axes, label in panels:
        own = [lettering.folded(name, 30, 1) for name in names[lists.columns["class"] == label]]
        _name_points(axes, np.column_stack(_points(lists, label)), own, lettering)
    return sheet.figure


def _others(analysis: Analysis | None, labels: list[object]) -> tuple[Lists | None, str]:
    """Return the effects in some classes of features of every frequency, and what to call them."""
    if analysis is None:
        return None, ""
    analysis.counts.check_rows()
    entries = Entries(analysis)
    assert entries.crosstab is not None
    at = entries.candidates[np.argsort(-entries.crosstab.totals[entries.candidates], kind="stable")]
    every = counted(len(at), entries.noun)
    if len(at) <= _BEHIND:
        return entries.in_classes(at, labels), f"all {every}"
    # The commonest are all taken, and ever fewer of the rarer ones, which would only overlap.
    at = at[np.unique((np.linspace(0, 1, _BEHIND) ** 4 * (len(at) - 1)).astype(np.int64))]
    return entries.in_classes(at, labels), f"{len(at):,} of the {every}"


def _points(lists: Lists, label: object) -> tuple[Array, Array]:
    columns, names = lists.columns, effect_size_in(lists.columns)
    assert names is not None
    at = columns["class"] == label
    return (columns["in_class"] + columns["outside"])[at], columns[names[0]][at]


def _name_points(axes: Axes, points: Floats, names: list[str], lettering: Lettering) -> None:
    """Put each name at the nearest free place, with a line to its point if that is far."""
    scale, room = axes.figure.dpi / 72, axes.get_window_extent()
    is_drawn = np.isfinite(points).all(axis=1) & (points[:, 0] > 0)
    points, names = points[is_drawn], list(itertools.compress(names, is_drawn))
    places = axes.transData.transform(points)
    marks, boxes = [Bbox([place - 2 * scale, place + 2 * scale]) for place in places], list[Bbox]()
    style: Plain = lettering.plain | {"fontsize": TYPE - 1, "ha": "center", "va": "center"}
    for point, place, name in zip(points, places, names, strict=True):
        trial = axes.text(0, 0, name, **style)
        half = np.array(trial.get_window_extent().size) / 2 + 0.5 * scale
        trial.remove()
        for distance, angle in itertools.product(_DISTANCES, _ANGLES):
            way = np.array([np.cos(angle), np.sin(angle)])
            offset = way * distance * scale + half * way / np.abs(way).max()
            box = Bbox([place + offset - half, place + offset + half])
            if room.count_contains(box.corners()) < 4 or box.count_overlaps([*marks, *boxes]):
                continue
            path = np.linspace(place, place + way * distance * scale, 12)
            is_clear = distance == _DISTANCES[0]
            if is_clear and box.padded(4 * scale).count_overlaps(marks) > 1:
                continue  # it could be taken for another point's
            if not any(other.count_contains(path) for other in boxes):
                where: Plain = {"xytext": offset / scale, "textcoords": "offset points"}
                where |= {"arrowprops": None if is_clear else _LEADER, "bbox": _HALO}
                axes.annotate(name, tuple(point), **where, **style).set_in_layout(False)
                boxes.append(box)
                marks += [Bbox([each - 0.1, each + 0.1]) for each in path[4:] if not is_clear]
                break
