"""What features score without the covariates, for a page to set beside their own scores."""

from dataclasses import replace

import numpy as np

from chisift import display, pipeline
from chisift.arrays import Array, Floats
from chisift.counting.table import shown_names
from chisift.listing.lists import Lists
from chisift.report.findings import Findings
from chisift.scoring.ranking import Ranking, best_first

#: A feature has faded if it keeps less than this share of the score that it has alone.
_KEPT = 0.5


def with_alone(findings: Findings, ranking: Ranking) -> Ranking:
    """Return a ranking that has the scores standing alone, if it allows for anything."""
    if ranking.alone is not None or not findings.request.conditional:
        return ranking
    plain = _plain(findings)
    request = replace(plain.request, combine=ranking.combine)
    return replace(ranking, alone=pipeline.score(plain.counted, request).score)


def faded(ranking: Ranking, shown: Array) -> Array:
    """Return the features that would be among those shown if they stood alone, but have faded."""
    if ranking.alone is None:
        return shown[:0]
    rivals: Array = np.setdiff1d(best_first(ranking.alone * ranking.eligible, len(shown)), shown)
    rivals = rivals[ranking.eligible[rivals] & (ranking.score < _KEPT * ranking.alone)[rivals]]
    return rivals.take(best_first(ranking.alone[rivals]))


def with_alone_by_class(findings: Findings, lists: Lists) -> Lists:
    """Return lists with a column ``alone``, if they allow for covariates."""
    if not (findings.request.conditional and len(lists.at)):
        return lists
    plain = _plain(findings)
    table = pipeline.evidence(plain.counted, plain.request).table
    features = np.unique(
        lists.at if table.levels is None else table.levels.feature_indices[lists.at]
    )
    wanted = shown_names(table, features) if table.kind == "text" else features
    listing = replace(findings.listing, details=False)
    each = pipeline.lookup(plain.counted, plain.request, wanted.tolist(), listing)
    score_of = dict(zip(_pairs(each), each.columns["score"].tolist(), strict=True))
    alone: Floats = np.array([score_of.get(pair, np.nan) for pair in _pairs(lists)])
    return replace(lists, columns=lists.columns | {"alone": alone})


def faded_by_class(findings: Findings, lists: Lists, n: int) -> dict[object, list[object]]:
    """Return, for each class, the features that only the covariates keep out of its first n."""
    if not findings.request.conditional:
        return {}
    plain, listing = _plain(findings), replace(findings.listing, n=n, details=False)
    rivals = pipeline.top(plain.counted, plain.request, listing)
    own = dict(zip(_pairs(lists), display.records(lists.columns), strict=True))
    found: dict[object, list[object]] = {}
    for pair, row in zip(_pairs(rivals), display.records(rivals.columns), strict=True):
        now = own.get(pair)
        if now is None or (now["rank"] > n and now["score"] < _KEPT * row["score"]):
            found.setdefault(row["class"], []).append(row["feature"])
    return found


def _plain(findings: Findings) -> Findings:
    rows = findings.counted.rows and replace(findings.counted.rows, given=None)
    request = replace(findings.request, conditional=False, combine=None)
    return Findings(replace(findings.counted, rows=rows), request)


def _pairs(lists: Lists) -> list[tuple[object, int]]:
    return list(zip(lists.columns["class"].tolist(), lists.at.tolist(), strict=True))
