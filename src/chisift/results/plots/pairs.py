"""Heat maps of a class's rate in each two levels of a pair."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import PercentFormatter

from chisift.arrays import Plain
from chisift.data.privacy import LEAST_ROWS
from chisift.results.plots.lettering import Lettering
from chisift.results.plots.style import COLUMN, TYPE, Sheet, given_axes
from chisift.results.report.pairs import HeatMap
from chisift.selection.pairs.found import PairList

_EMPTY: Plain = {"facecolor": "white", "edgecolor": "#999999", "hatch": "xxxx", "linewidth": 0}
_SEGMENT: Plain = {"fill": False, "edgecolor": "black", "linewidth": 1.2}
_SEGMENT["path_effects"] = [withStroke(linewidth=3.2, foreground="white")]
#: The most levels across, and down, whose cells have room for their rates.
_WRITTEN = 7, 12


def pairs_figure(found: PairList, n: int, ax: Any) -> Figure:
    """Draw the best ``n`` pairs, or as many as ``ax`` has Axes for."""
    maps = [HeatMap.of(line, found, has_totals=False) for line in found.lines[:n]]
    maps = [each for each in maps if each.down][: n if ax is None else len(given_axes(ax))]
    if not maps:
        raise ValueError("There is no pair to draw.")
    sheet = Sheet.of(ax, [2.9] * len(maps), shares_x=False, width=COLUMN + 0.1)
    names = ([m.line.first, m.line.second, m.label, *m.down, *m.across] for m in maps)
    lettering = Lettering(name for own in names for name in own)
    darkest = max(float(np.nan_to_num(each.rates).max()) for each in maps)
    for axes, each in zip(sheet.axes, maps, strict=False):
        _draw(axes, each, darkest, lettering, sheet.type)
    keys: dict[str, Artist] = {"the listed segment": Patch(**_SEGMENT)}
    if any(np.isnan(each.rates).any() for each in maps):
        keys[f"under {LEAST_ROWS} rows"] = Patch(**_EMPTY)
    sheet.explain(keys if sheet.is_own else {})
    return sheet.figure


def _draw(axes: Axes, heat: HeatMap, darkest: float, lettering: Lettering, type: Plain) -> None:
    rates, text = heat.rates, lettering.plain | type
    image = axes.imshow(rates, cmap="Blues", vmin=0, vmax=darkest, aspect="auto")
    has_room = len(heat.across) <= _WRITTEN[0] and len(heat.down) <= _WRITTEN[1]
    for (i, j), rate in np.ndenumerate(rates):
        if np.isnan(rate):
            axes.add_patch(Rectangle((j - 0.5, i - 0.5), 1, 1, **_EMPTY))
        elif has_room:
            colour = "white" if rate > 0.6 * darkest else "black"
            axes.text(j, i, f"{rate:.0%}", color=colour, ha="center", va="center", size=TYPE - 1)
    if not has_room:
        scale = axes.figure.colorbar(image, ax=axes, format=PercentFormatter(1, decimals=0))
        scale.ax.tick_params(labelsize=TYPE - 1)
    if heat.segment is not None:
        corner = heat.segment[1] - 0.5, heat.segment[0] - 0.5
        axes.add_patch(Rectangle(corner, 1, 1, clip_on=False, zorder=3, **_SEGMENT))
    down = [lettering.folded(name, 22, 1 + (len(heat.down) <= 6)) for name in heat.down]
    across = [lettering.folded(name, 26, 1) for name in heat.across]
    axes.set_yticks(range(len(down)), down, linespacing=1.0, **text)
    slant: Plain = {"rotation": 90 if len(across) > 5 else 35, "rotation_mode": "anchor"}
    slant |= {"ha": "right", "va": "center" if len(across) > 5 else "top"}
    is_crowded = len(across) * max(map(len, across)) > 22
    axes.set_xticks(range(len(across)), across, **text, **(slant if is_crowded else {}))
    axes.set_ylabel(lettering.folded(heat.line.first), **text)
    axes.set_xlabel(lettering.folded(heat.line.second), **text)
    title = f"Share of rows in class {lettering.folded(heat.label, 16, 1)}"
    axes.set_title(title, loc="right", **lettering.heading, **type)
