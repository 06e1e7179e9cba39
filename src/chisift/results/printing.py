"""What people are shown of a result: its columns, with the notes that files leave out."""

from dataclasses import dataclass

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Floats
from chisift.listing.lists import Lists
from chisift.pipeline import Analysis
from chisift.scoring.ranking import Ranking
from chisift.scoring.registry import MEASURES, Counted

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
    if MEASURES[method].counts is Counted.VALUES:
        remarks.append("A feature marks a class, or is present, if its values are higher there.")
    if analysis and analysis.method.grouped:
        remarks.append("A group whose rows share a class counts once.")
    if analysis and analysis.method.conditional:
        remarks.append("Scores, p-values, directions and effects allow for the covariates.")
    if analysis and analysis.listing.distinct:
        remarks.append("Overlapping terms with nearly the same counts are shown by their longest.")
    return remarks
