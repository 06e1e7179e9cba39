"""Charts with a named row for each number: bars, or points with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from chisift.arrays import Array, Flags, Floats, Plain
from chisift.display import percentage
from chisift.results.plots.lettering import Lettering
from chisift.results.plots.style import DARK, FAINT, GREY, Sheet, require_axes

#: In inches, a row of one line; what each further line adds; and a panel's title and ticks.
_ROW, _LINE, _MARGINS = 0.16, 0.15, 0.4
_SOLID: Plain = {"facecolor": DARK}
_HATCHED: Plain = {"facecolor": "white", "edgecolor": DARK, "hatch": "//////", "linewidth": 0.6}
_REFERENCE: Plain = {"color": GREY, "linestyle": "--", "linewidth": 0.8}


@dataclass(frozen=True)
class Panel:
    """Some rows under one title. With ``limits`` they are points, and otherwise bars."""

    title: object
    names: Array
    values: Floats
    limits: tuple[Floats, Floats] | None = None
    is_hatched: Flags | None = None
    #: Where a line marks no difference.
    reference: float | None = None


@dataclass(frozen=True)
class RowChart:
    """Panels on one scale."""

    panels: Sequence[Panel]
    axis_name: str
    is_percent: bool = False
    #: What ``"solid"`` and ``"hatched"`` bars and the ``"reference"`` line mean, if a legend says.
    meanings: dict[str, str] = field(default_factory=dict)

    def draw(self, ax: Any) -> Figure:
        """Give each panel an Axes or, if the user gave only one, stack them all in that."""
        panels = self.panels
        if not any(len(panel.names) for panel in panels):
            raise ValueError("There is nothing to draw, as this table has no rows.")
        names = [name for panel in panels for name in (panel.title, *panel.names.tolist())]
        lettering = Lettering([*names, self.axis_name.replace("\n", "")])
        width = 28 if len(panels) < 4 else 20
        labels = [[lettering.folded(name, width) for name in panel.names] for panel in panels]
        titles = [lettering.folded(panel.title, width - 5, 3) for panel in panels]
        heights = [
            _heights(own).sum() * _ROW + title.count("\n") * _LINE + _MARGINS
            for own, title in zip(labels, titles, strict=True)
        ]
        # The axis's name and the legend take their room from the panels.
        extra = (self.axis_name.count("\n") + 2 * bool(self.meanings)) * _LINE
        sheet = Sheet.of(ax, [height + extra / len(heights) for height in heights])
        if len(sheet.axes) == 1 < len(panels):
            _stack(sheet.axes[0], panels, labels, lettering, titles)
        else:
            require_axes(sheet, len(panels))
            for axes, panel, own, title in zip(sheet.axes, panels, labels, titles, strict=False):
                _stack(axes, [panel], [own], lettering)
                axes.set_title(title, loc="left", pad=3, **lettering.heading, **sheet.type)
        self._scale(sheet.axes[: len(panels)], sheet.is_own)
        sheet.name_axis("x", self.axis_name, **lettering.plain)
        sheet.explain(self._keys())
        return sheet.figure

    def _scale(self, several: list[Axes], is_own: bool) -> None:
        ends = np.array([axes.get_xlim() for axes in several])
        least, most = (0, np.inf) if self.is_percent else self._reach()
        left, right = 0 if self.is_percent else max(ends.min(), least), min(ends.max(), most)
        for axes in several:
            axes.set_xlim(left, right)
            _mark_cut_intervals(axes, left, right)
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5]))
            if self.is_percent:
                axes.xaxis.set_major_formatter(lambda share, _: percentage(share))
            if is_own:
                axes.grid(axis="x", color=FAINT, linewidth=0.5)
                axes.set_axisbelow(True)

    def _reach(self) -> tuple[float, float]:
        """Return how far the axis may go, so that a few vast intervals do not crush the points."""
        rows = [np.array([each.values, *each.limits]) for each in self.panels if each.limits]
        table = np.hstack([np.empty((3, 0)), *rows])
        _, low, high = table[:, np.isfinite(table).all(axis=0)]
        if not len(low):
            return -np.inf, np.inf
        values = np.append(table[0, np.isfinite(table[0])], 0)
        room = max(np.ptp(values) / 3, 2 * np.median(high - low))
        return values.min() - room, values.max() + room

    def _keys(self) -> dict[str, Artist]:
        keys = {
            "solid": Patch(**_SOLID),
            "hatched": Patch(**_HATCHED),
            "reference": Line2D([], [], **_REFERENCE),
        }
        return {meaning: keys[key] for key, meaning in self.meanings.items()}


def _mark_cut_intervals(axes: Axes, left: float, right: float) -> None:
    """End each interval that runs past the axis in an arrowhead."""
    for whiskers in (each for each in axes.collections if isinstance(each, LineCollection)):
        for (low, y), (high, _) in (each for each in whiskers.get_segments() if len(each) == 2):
            for x, marker, is_cut in ((left, "<", low < left), (right, ">", high > right)):
                if is_cut:
                    axes.plot(x, y, marker, color=DARK, markersize=3, clip_on=False)


def _heights(labels: Sequence[str]) -> Floats:
    """Return the height of each label's row, in rows of one line."""
    return 1 + np.array([label.count("\n") for label in labels], np.float64) * _LINE / _ROW


def _stack(
    axes: Axes,
    panels: Sequence[Panel],
    labels: Sequence[list[str]],
    lettering: Lettering,
    titles: Sequence[str] = (),
) -> None:
    """Draw panels from the top down. Any titles get rows of their own."""
    top, ticks, texts, headings = 0.0, list[float](), list[str](), list[int]()
    for i, (panel, own) in enumerate(zip(panels, labels, strict=True)):
        own = [*titles[i : i + 1], *own]
        headings += [len(texts)] * bool(titles)
        heights = _heights(own)
        places, bottom = top + np.cumsum(heights) - heights / 2, top + heights.sum()
        _draw(axes, panel, places[bool(titles) :], (top - 0.3, bottom + 0.3))
        top, ticks, texts = bottom + 0.6, [*ticks, *places], [*texts, *own]
    axes.set_yticks(ticks, texts, linespacing=1.0, **lettering.plain)
    for i in headings:
        axes.get_yticklabels()[i].set(**lettering.heading)
    axes.set_ylim(max(top, 1) - 0.3, -0.3)
    axes.tick_params(axis="y", length=0)


def _draw(axes: Axes, panel: Panel, places: Floats, span: tuple[float, float]) -> None:
    values = np.where(np.isfinite(panel.values), panel.values, np.nan)
    if panel.reference is not None:
        axes.plot([panel.reference] * 2, span, **_REFERENCE)
    if panel.limits is not None:
        margins = np.abs(np.array(panel.limits) - values)
        style: Plain = {"color": DARK, "markersize": 3.5, "elinewidth": 1}
        axes.errorbar(values, places, xerr=margins, fmt="o", **style)
        return
    bars = axes.barh(places, values, 0.72, **_SOLID)
    for i in np.flatnonzero(panel.is_hatched if panel.is_hatched is not None else []):
        bars[i].set(**_HATCHED)
