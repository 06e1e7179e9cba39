"""What the plot of a ranking or of lists shows: scores, rates or effects, as its table has them."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from chisift import pipeline
from chisift.arrays import Array, Flags
from chisift.errors import UsageError, one_of
from chisift.options import PLOTS
from chisift.pipeline.analysis import Analysis
from chisift.pipeline.times import has_times, step_of_label
from chisift.results.plots.rows import Panel, RowChart
from chisift.results.printed import ranking_columns
from chisift.stats.contrast import CLASS_RATE
from chisift.stats.lists import Lists
from chisift.stats.measures.one_class import DIFFERENCE, SLOPE, effect_size_in
from chisift.stats.ranking import Ranking
from chisift.stats.registry import Counted

#: The most levels of one column that a plot names.
_MOST_LEVELS = 40
_SCORES = {
    "g2": "G² statistic",
    "g2_tokens": "G² statistic",
    "info_gain": "Information gain (bits)",
    "info_gain_categorical": "Information gain (bits)",
    "pmi": "Pointwise mutual information (bits)",
    "bns": "Bi-normal separation",
    "odds_ratio": "log₂ odds ratio",
    "ngl": "NGL coefficient",
    "gss": "GSS coefficient",
    "cramers_v": "Cramér’s V",
    "chi2_tf": "χ² weighted by term frequency",
    "doc_freq": "Document frequency",
}
_EFFECTS = {
    "log_ratio": "log₂ ratio of rates, in class to outside",
    "log_odds_ratio": "log₂ odds ratio, in class to outside",
    "difference": "Mean in class, less mean outside",
    "slope": "Change",
}
_READ = {Counted.DOC_FREQ: "share of rows", Counted.TOKENS: "share of tokens"}


def ranking_figure(
    ranking: Ranking, analysis: Analysis | None, n: int, kind: str | None, ax: Any
) -> Figure:
    """Draw the best ``n`` features' scores or, if the table has them, their effects."""
    if kind in ("rate", "frequency"):
        raise UsageError(
            "A plot of {kind} is of lists by class, and this is one ranking. Draw its score or its "
            "effect, or list by class.",
            kind=kind,
        )
    one_of("kind", kind or "score", PLOTS)
    if kind == "effect" and analysis is not None:
        analysis.counts.check_rows()
        analysis = _in_detail(analysis)
    has_details = analysis is None or analysis.listing.details
    columns = ranking_columns(ranking, analysis, n) if has_details else ranking.columns(n)
    if kind == "effect" and "corrected_v" in columns:
        panel = Panel("", columns["feature"], columns["corrected_v"])
        return RowChart([panel], "Cramér’s V, corrected for bias").draw(ax)
    if kind == "effect" or (kind is None and _has_one_scale(columns, analysis)):
        names = columns["feature"]
        if "marks" in columns:
            pairs = zip(names.tolist(), columns["marks"].tolist(), strict=True)
            names = np.array([f"{a} ({b})" if b is not None else a for a, b in pairs], object)
        everything = np.ones(len(names), np.bool_)
        return _effects(columns, [("", names, everything)], analysis).draw(ax)
    return _ranking_bars(ranking, columns, n).draw(ax)


def _ranking_bars(ranking: Ranking, columns: dict[str, Array], n: int) -> RowChart:
    name = score_name(ranking.method)
    if not ranking.has_bars_of_scores:
        is_corrected = ranking.order is None and ranking.merit is not None
        name = f"{name}, corrected for bias" if is_corrected else "−log₁₀ p"
    name += ", when selected" * (ranking.order is not None)
    names, falls, meanings = columns["feature"], None, {}
    if "direction" in ranking.effects:
        falls = columns["direction"] == "falls"
        meanings = {"solid": "rises with the label", "hatched": "falls"}
    if "level" in ranking.effects:  # whose direction it is
        pairs = zip(names.tolist(), columns["level"].tolist(), strict=True)
        names = np.array([a if b is None else f"{a} ({b})" for a, b in pairs], object)
    panel = Panel("", names, ranking.bars[ranking.best(n)], is_hatched=falls)
    return RowChart([panel], name, meanings=meanings)


def lists_figure(lists: Lists, analysis: Analysis | None, kind: str | None, ax: Any) -> Figure:
    """Draw levels as rates, details as effects, and any other list as scores."""
    has_effects = _has_one_scale(lists.columns, analysis)
    kind = kind or ("rate" if "rows" in lists.columns else "effect" if has_effects else "score")
    one_of("kind", kind, PLOTS)
    lacks_details = kind in ("effect", "frequency") and not effect_size_in(lists.columns)
    if lacks_details and analysis is not None and "rank" in lists.columns:
        analysis.counts.check_rows()
        lists = pipeline.top(_in_detail(analysis))
    if kind == "frequency":
        from chisift.results.plots.frequency import frequency_figure

        name = effect_name(lists.columns, analysis, has_limits=False)
        return frequency_figure(lists, analysis, _classes(lists), name, ax)
    if kind == "rate":
        return _rates(lists, analysis).draw(ax)
    if kind == "effect":
        return _effects(lists.columns, _parts(lists), analysis).draw(ax)
    scores = lists.columns["score"]
    panels = [
        Panel(title, names, scores[at], is_hatched=lists.absent[at])
        for title, names, at in _parts(lists)
    ]
    meanings = {"solid": "commoner in the class", "hatched": "rarer"} if lists.absent.any() else {}
    return RowChart(panels, score_name(lists.method), meanings=meanings).draw(ax)


#: A panel's title, the names of its rows, and which lines of the table they are.
_Part = tuple[object, Array, Flags]


def _classes(lists: Lists) -> list[object]:
    """Return the classes to draw. In a lookup of two, the rarer says all about the other."""
    labels, sizes = list(dict.fromkeys(lists.columns["class"].tolist())), lists.margins
    is_mirrored = len(labels) == 2 and np.allclose(sizes[labels[0]], sizes[labels[1]][::-1])
    if is_mirrored and "rank" not in lists.columns:
        return [min(reversed(labels), key=sizes.__getitem__)]
    return labels


def _parts(lists: Lists, axis_names_class: bool = False) -> list[_Part]:
    """Give a panel to each class; or in a lookup, to each term, or each column in each class."""
    labels, names, drawn = lists.columns["class"], lists.columns["feature"], _classes(lists)
    has_levels, parts = "rows" in lists.columns, list[_Part]()
    if "rank" in lists.columns or not (has_levels or drawn[1:]):
        return [(label, names[labels == label], labels == label) for label in drawn]
    if not has_levels:
        terms = dict.fromkeys(names.tolist())
        return [(term, labels[names == term], names == term) for term in terms]
    columns, _, levels = np.array([str(name).partition(" = ") for name in names], object).T
    for column in dict.fromkeys(columns.tolist()):
        for label in drawn:
            at = (columns == column) & (labels == label)
            title = column if axis_names_class and not drawn[1:] else f"{column}: {label}"
            if (n := np.count_nonzero(at)) > _MOST_LEVELS:
                at[np.argsort(-lists.columns["rows"] * at, kind="stable")[_MOST_LEVELS:]] = False
                title += f" (the {_MOST_LEVELS} commonest of {n:,})"
            parts.append((title, np.where(levels == "", columns, levels)[at], at))
    return parts


def _rates(lists: Lists, analysis: Analysis | None) -> RowChart:
    columns, panels = lists.columns, []
    if "rows" not in columns:
        raise UsageError("A plot of rates is of a table's levels. Draw these features' effects.")
    # The pickles of earlier releases have no limits.
    rates, *limits = (columns.get(name, np.nan * columns["rows"]) for name in CLASS_RATE)
    for title, names, at in _parts(lists, axis_names_class=True):
        size, rest = lists.margins[columns["class"][at].tolist()[0]]
        overall = size / (size + rest)
        if "rank" not in columns and (has_lift := at & (columns.get("lift", 0) > 0)).any():
            overall = (rates[has_lift] / columns["lift"][has_lift])[0]  # of the column's own rows
        panels.append(Panel(title, names, rates[at], (limits[0][at], limits[1][at]), None, overall))
    (first, *others) = _classes(lists) or [""]
    name = "Share of the level’s rows in " + ("the class" if others else f"class {first}"[:40])
    name += _with_limits(limits[0], "not adjusted" * bool(analysis and analysis.method.conditional))
    return RowChart(panels, name, is_percent=True, meanings={"reference": "overall rate"})


def _effects(columns: dict[str, Array], parts: list[_Part], analysis: Analysis | None) -> RowChart:
    name, names = effect_name(columns, analysis), effect_size_in(columns)
    assert names is not None
    values, low, high = (columns[each] for each in names)
    panels = [
        Panel(title, own, values[at], (low[at], high[at]), reference=0) for title, own, at in parts
    ]
    return RowChart(panels, name)


def effect_name(
    columns: dict[str, Array], analysis: Analysis | None, has_limits: bool = True
) -> str:
    """Name the axis of a table's effects, or raise if it has none that can be drawn."""
    if (names := effect_size_in(columns)) is None:
        raise UsageError(
            "This result has no effect sizes on one scale to draw. Draw its scores, or list by "
            "class with a method that compares classes."
        )
    if has_times(names[0], columns[names[0]]):
        raise UsageError("The effects of dates and of numbers share no scale. Draw their scores.")
    if names == SLOPE and "read_as" in columns:
        raise UsageError("Each column's slope is in a unit of its own. Draw their scores.")
    name = _EFFECTS[names[0]].replace("rates", "means" if "mean_in" in columns else "rates")
    if names == SLOPE and analysis is not None:
        read = _READ.get(analysis.method.measure.counts, "mean")
        name += f" in {read}, for {step_of_label(analysis.counts.table, analysis.method)}"
    if analysis is not None and analysis.listing.against is not None:
        name = name.replace("outside", f"in {analysis.listing.against}"[:24])
    if analysis is not None and not _has_one_scale(columns, analysis):
        name += "\nin each column’s own unit"
    adjusted = "adjusted" * bool(analysis and analysis.method.is_adjusted)
    return name + _with_limits(columns[names[1]] if has_limits else np.empty(0), adjusted)


def _with_limits(low: Array, remark: str) -> str:
    said = [remark, "with 95% intervals" * bool(np.isfinite(low).any())]
    return "\n({})".format(", ".join(filter(None, said))) if any(said) else ""


def score_name(method: str) -> str:
    """Return the field's name for what a method scores."""
    plain = "χ² statistic" if method.startswith("chi2") else method.replace("_", " ").capitalize()
    return _SCORES.get(method, plain)


def _has_one_scale(columns: dict[str, Array], analysis: Analysis | None) -> bool:
    """Return whether a table has effects that compare. A column's are in its own unit."""
    if (names := effect_size_in(columns)) is None:
        return False
    measure = analysis and analysis.method.measure
    in_own_units = measure is None or measure.counts in (Counted.VALUES, Counted.LEVELS)
    return not (in_own_units and names in (DIFFERENCE, SLOPE))


def _in_detail(analysis: Analysis) -> Analysis:
    return replace(analysis, listing=replace(analysis.listing, details=True))
