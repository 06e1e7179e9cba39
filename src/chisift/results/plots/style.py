"""The sizes and colours of figures, the Axes that they are drawn in, and saving them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from chisift.arrays import Plain
from chisift.atomic import replacing
from chisift.errors import UsageError
from chisift.files.formats import PICTURES, FilePath

#: A journal's column, in inches; and a panel's width where several stand side by side.
COLUMN, _BESIDE = 3.4, 2.4
#: The size of type in points, and the tallest figure in inches that stays one column wide.
TYPE, _TALLEST = 8, 8.5
_MOST_PANELS = 120
DARK, GREY, FAINT = "#1f4e8c", "#555555", "#dddddd"


@dataclass(frozen=True)
class Sheet:
    """The Axes of a plot: a new figure's, or the user's own, whose style is then left as it is."""

    axes: list[Axes]
    is_own: bool

    @classmethod
    def of(
        cls, ax: Any, heights: Sequence[float], shares_x: bool = True, width: float = _BESIDE
    ) -> "Sheet":
        """Take ``ax``, or make panels of these heights in inches: in one column if they fit."""
        if (n := len(heights)) > _MOST_PANELS:
            raise UsageError(
                "A figure shows up to {most} panels, and this one would have {n}. "
                "Choose some with {classes}.",
                most=_MOST_PANELS,
                n=n,
            )
        if ax is not None:
            return cls(given_axes(ax), is_own=False)
        across = min(n, max(int(7.2 / width), round(math.sqrt(n) * 2 / 3)))
        across = across if sum(heights) > _TALLEST else 1
        tallest = [max(heights[i : i + across]) for i in range(0, n, across)]
        size = COLUMN if across == 1 else across * width, sum(tallest) + 0.55
        small: Any = {"font.size": TYPE, "axes.titlesize": TYPE, "axes.labelsize": TYPE}
        with plt.rc_context(small | {"axes.spines.top": False, "axes.spines.right": False}):
            figure = plt.figure(figsize=size, dpi=150, layout="constrained")
            grid = figure.subplots(len(tallest), across, squeeze=False, height_ratios=tallest)
        for unused in grid.flat[n:]:
            unused.remove()
        for axes in grid.flat[:n]:
            axes.tick_params(labelsize=TYPE)
            if shares_x:
                axes.sharex(grid[0, 0])
        return cls(list(grid.flat[:n]), is_own=True)

    @property
    def figure(self) -> Figure:
        return self.axes[0].figure.figure

    @property
    def type(self) -> Plain:
        """The keywords of Matplotlib's text for this sheet."""
        return {"fontsize": TYPE} if self.is_own else {}

    def name_axis(self, which: str, label: str, **keywords: Any) -> None:
        """Name the x or the y axis, once for a figure of its own."""
        keywords["wrap"] = which == "x"
        if self.is_own and (len(self.axes) > 1 or which == "x"):
            getattr(self.figure, f"sup{which}label")(label, **self.type, **keywords)
            return
        for axes in self.axes:
            getattr(axes, f"set_{which}label")(label, **self.type, **keywords)

    def explain(self, keys: dict[str, Artist]) -> None:
        """Add a legend, where it hides nothing."""
        if not keys:
            return
        entries: Any = list(keys.values()), list(keys)
        style: Plain = {"frameon": False, "columnspacing": 1, "handletextpad": 0.4}
        if self.is_own:
            self.figure.legend(*entries, loc="outside upper center", ncols=2, **self.type, **style)
        else:
            self.axes[0].legend(*entries, loc="best", fontsize="small", **style)


def given_axes(ax: Any) -> list[Axes]:
    """Return the Axes that a user gave: one, or several in a list or an array."""
    axes = list(np.ravel(np.array(ax, object)))
    if not axes or not all(isinstance(each, Axes) for each in axes):
        raise UsageError("{ax} must be a Matplotlib Axes or several, not {it!r:.60}.", it=ax)
    return axes


def require_axes(sheet: Sheet, n: int) -> None:
    """Raise unless there is an Axes for each of ``n`` panels."""
    if len(sheet.axes) < n:
        raise UsageError(
            "This plot has {n} panels, and {ax} has {given}. Give one for each, or choose fewer "
            "with {classes}.",
            n=n,
            given=len(sheet.axes),
        )


def save_figure(figure: Figure, path: FilePath) -> None:
    """Write a figure in the format of the path's name, whole or not at all, and close it."""
    try:
        if (suffix := Path(path).suffix.lower()) not in PICTURES:
            raise ValueError(f"Cannot draw {path}. End its name in one of {', '.join(PICTURES)}.")
        with replacing(path) as scratch:
            dpi = 300 if figure.get_figwidth() < 8 else 150
            figure.savefig(scratch, format=suffix[1:], dpi=dpi)
    finally:
        plt.close(figure)
