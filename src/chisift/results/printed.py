"""What people are shown of a result: its columns, their headings, and the notes below them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from chisift import display, pipeline
from chisift.arrays import Array, Floats
from chisift.display import PrintedColumn
from chisift.pipeline.analysis import Analysis
from chisift.stats.lists import Lists
from chisift.stats.ranking import Ranking
from chisift.stats.registry import MEASURES, Counted

#: What an analyst reads first of a level.
_SEGMENT = ("rows", "class_rate", "rest_rate", "lift")
#: What those say better.
_OF_TERMS = ("in_class", "outside", "in_rate", "out_rate", "direction")


@dataclass(frozen=True)
class Printed:
    """Columns, the lengths of the rows' bars, and sentences to go below."""

    columns: dict[str, Array]
    strength: Floats
    remarks: list[str]


def ranking_columns(ranking: Ranking, analysis: Analysis | None, n: int | None) -> dict[str, Array]:
    """Return the table of the best ``n`` features, with details if they were asked for."""
    columns = ranking.columns(n)
    if analysis is None or not analysis.listing.details:
        return columns
    return columns | pipeline.detail_columns(analysis, ranking, ranking.best(n))


def printed_ranking(ranking: Ranking, analysis: Analysis | None, n: int | None) -> Printed:
    """Show the best ``n`` features, each with the class that it marks or with how it was read."""
    columns, best, remarks = ranking_columns(ranking, analysis, n), ranking.best(n), []
    columns.pop("low_expected", None)
    if ranking.corrected is not None and MEASURES[ranking.method].is_test:
        lead = {name: columns.pop(name) for name in ("rank", "feature", "score", "log10_p")}
        columns = lead | {"corrected_v": ranking.corrected()[best]} | columns
    if analysis is not None and not analysis.listing.details:
        columns |= pipeline.summary_columns(analysis, ranking, best)
    if ranking.order is not None:
        remarks.append(
            "The order is that of selection, and each score is the one it was taken with."
        )
    elif ranking.is_by_p:
        remarks.append("The order is by p-value.")
    elif "corrected" in columns:
        remarks.append(
            "The order is by the corrected value, less what chance gives to so many levels."
        )
    if "level" in ranking.effects:
        remarks.append("A column without an order has the direction of its most telling level.")
    remarks += _remarks(ranking.method, analysis)
    return Printed(columns, ranking.strength[best], [*remarks, *ranking.notes])


def printed_lists(lists: Lists, analysis: Analysis | None) -> Printed:
    """Show lists, with each line's direction unless all mark their class by being present."""
    columns = dict(lists.columns)
    if lists.absent.any() and "direction" not in columns:
        columns["direction"] = np.where(lists.absent, "absent", "present")
    if "rows" in columns:
        first = [name for name in ("class", "rank", "feature", *_SEGMENT) if name in columns]
        hidden = _OF_TERMS if "log10_q" in columns else (*_OF_TERMS, "woe")
        columns = {name: columns[name] for name in [*first, *columns] if name not in hidden}
    elif np.isnan(columns["in_class"]).all() and len(lists.absent):
        del columns["in_class"], columns["outside"]
    remarks = ["The order is by p-value."] * (lists.is_by_p and "rank" in columns)
    remarks += _remarks(lists.method, analysis)
    return Printed(columns, np.abs(lists.lengths), [*remarks, *lists.notes])


def _remarks(method: str, analysis: Analysis | None) -> list[str]:
    remarks = []
    if MEASURES[method].counts is Counted.VALUES and not (analysis and analysis.method.is_trend):
        remarks.append("A feature marks a class, or is present, if its values are higher there.")
    if analysis and analysis.method.grouped:
        remarks.append("Each group counts once, however many rows it has.")
    if analysis and analysis.method.conditional:
        remarks.append("Scores, p-values, directions and effects allow for the covariates.")
    if analysis and analysis.listing.details and analysis.counts.why_rows_are_needed:
        is_of_counts = MEASURES[method].counts in (Counted.SUMS, Counted.TOKENS)
        is_of_counts |= analysis.method.is_trend
        remarks += ["In a model of the covariates, a ratio is one of odds."] * (not is_of_counts)
    if analysis and analysis.listing.distinct:
        remarks.append("Overlapping terms with nearly the same counts are shown by their longest.")
    return remarks


def _percentage(rate: float) -> str:
    return f"{100 * rate:.3g}%"


#: The headings of columns, and how their numbers are written. Any other is headed by its name.
_COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "log10_p": ("p", display.pvalue),
    "log10_q": ("q", display.pvalue),
    "corrected_v": ("corrected V", "{:.3f}".format),
    "class_rate": ("% in class", _percentage),
    "rest_rate": ("% elsewhere", _percentage),
    "expected_rate": ("% expected", _percentage),
    "lift": ("lift", "{:z.2f}".format),
    "woe": ("WoE", "{:z.2f}".format),
    "in_rate": ("rate in", _percentage),
    "out_rate": ("rate out", _percentage),
    "log_ratio": ("log2 ratio", "{:z.2f}".format),
    "log_ratio_low": ("95% interval", "{:z.2f}".format),
    "slope_low": ("95% interval", display.number),
}
#: The order of the lines shows the rank, and an interval's two ends share a column.
_UNSHOWN = ("rank", "log_ratio_high", "slope_high")


def written_out(
    columns: dict[str, Array], noun: str, write_name: Callable[[object], str]
) -> dict[str, PrintedColumn]:
    """Write out the columns that have something to say."""
    shown: dict[str, PrintedColumn] = {}
    for key, values in columns.items():
        if key in _UNSHOWN or (key == "df" and (values == 1).all()):
            continue
        heading, write = _COLUMNS.get(key, (key.replace("_", " "), display.number))
        if key in ("feature", "class", "marks"):  # names, even if they are numbers
            heading, values = noun if key == "feature" else heading, values.astype(object)
        column = PrintedColumn.of(heading, values, write, write_name)
        if (high := key.removesuffix("_low") + "_high") in _UNSHOWN and key.endswith("_low"):
            highs = PrintedColumn.of(heading, columns[high], write).texts
            ends = zip(column.texts[1:], highs[1:], strict=True)
            column = replace(column, texts=[heading, *(a and f"{a} to {b}" for a, b in ends)])
        if not shown or key == "score" or any(column.texts[1:]):
            shown[key] = column
    return shown
