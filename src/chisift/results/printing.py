"""What people are shown of a result: its columns, with the marks and notes that files leave out."""

from dataclasses import dataclass

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Flags, Floats
from chisift.listing.lists import Lists
from chisift.report.findings import Findings
from chisift.scoring.ranking import Ranking
from chisift.scoring.registry import MEASURES, Counted

_ROUGH = "* An expected count is under 5, so this p-value is only rough."

_BY_P = "Bars and order go by p, since a rare feature's score overstates it."


@dataclass(frozen=True)
class Printed:
    """Columns; which rows' p-values are ``rough``; what bars follow; and lines to go below."""

    columns: dict[str, Array]
    rough: Flags
    strength: Floats
    remarks: list[str]


def ranking_columns(ranking: Ranking, findings: Findings | None, n: int | None) -> dict[str, Array]:
    """Return the table of the best ``n`` features, with details if they were asked for."""
    columns = ranking.columns(n)
    if findings is None or not findings.listing.details:
        return columns
    return columns | pipeline.details(findings.counted, findings.request, ranking, ranking.best(n))


def printed_ranking(ranking: Ranking, findings: Findings | None, n: int | None) -> Printed:
    """Show the best ``n`` features, each with the class that it marks or with how it was read."""
    columns, best = ranking_columns(ranking, findings, n), ranking.best(n)
    if findings is not None and not findings.listing.details:
        found = pipeline.details(findings.counted, findings.request, ranking, best, briefly=True)
        columns |= found
    rough = columns.pop("low_expected", np.zeros(len(best), np.bool_))
    rough = rough & (ranking.test is not None and not ranking.test.calibrated)
    remarks = ["The order is by p, since the degrees of freedom differ."] * ranking.is_by_p
    remarks += [_BY_P] * bool(ranking.test and ranking.test.sets_order and not ranking.is_by_p)
    remarks += ["Each score is the one that the feature had when it was taken."] * (
        ranking.order is not None
    )
    remarks += ["Bars and order go by the evidence, which allows for the degrees of freedom."] * (
        ranking.taken_by is not None
    )
    remarks += _remarks(ranking.method, findings, by_class=False) + [_ROUGH] * bool(rough.any())
    return Printed(columns, rough, ranking.strength[best], remarks)


def printed_lists(lists: Lists, findings: Findings | None) -> Printed:
    """Show lists, with each line's direction unless all mark their class by being present."""
    columns = dict(lists.columns)
    if lists.absent.any() and "direction" not in columns:
        columns["direction"] = np.where(lists.absent, "absent", "present")
    if np.isnan(columns["in_class"]).all() and len(lists.absent):
        del columns["in_class"], columns["outside"]
    remarks = [_BY_P] * (lists.is_given and "rank" in columns)
    remarks += _remarks(lists.method, findings) + [_ROUGH] * bool(lists.rough.any())
    return Printed(columns, lists.rough, np.abs(lists.lengths), remarks)


def _remarks(method: str, findings: Findings | None, by_class: bool = True) -> list[str]:
    remarks = []
    if MEASURES[method].counts is Counted.VALUES:
        remarks.append("A feature marks a class, or is present, if its values are higher there.")
    elif findings and findings.request.conditional and (by_class or findings.listing.details):
        remarks.append(
            "Scores, p and directions allow for the covariates; counts, rates and ratios do not."
        )
    if findings and findings.listing.distinct:
        remarks.append("Overlapping terms with nearly the same counts are shown by their longest.")
    return remarks
