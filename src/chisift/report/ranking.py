"""What the page of a ranking shows."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from chisift import display, pipeline
from chisift.arrays import Array, Plain
from chisift.counting.table import shown_names
from chisift.files.archive import FilePath
from chisift.inputs.rows import Rows
from chisift.listing.lists import Lists, has_top
from chisift.report import account, alone
from chisift.report.findings import Findings
from chisift.report.holdings import Holdings, short
from chisift.report.page import Heading, write_page
from chisift.report.passages import passages_of
from chisift.scoring.ranking import Ranking
from chisift.scoring.registry import Counted

#: The rows of the tables: for each class, and overall.
EACH, OVERALL = 30, 200
#: The most rows in a table, and the most scores, which keep a page small however many classes.
_MOST_ROWS, _MOST_SCORES = 3000, 20_000
#: The bars of the one ranking, unless more are asked for; and of a table's columns.
_BARS, _BARS_OF_COLUMNS = 20, 40


def write_ranking(
    path: FilePath,
    findings: Findings,
    ranking: Ranking | None,
    texts: Iterable[Rows] | None,
    heading: Heading | None = None,
) -> None:
    """Write the page of one ranking, or of the lists alone. ``texts`` are read for passages."""
    heading = heading or Heading()
    with warnings.catch_warnings(action="ignore"):  # the result has given them already
        ranking = None if ranking is None else alone.with_alone(findings, ranking)
        page = _Page(findings, ranking)
        content, data = page.content(), page.data()
    data["passages"] = None if texts is None else passages_of(findings, page.held, page.best, texts)
    heading = replace(heading, warnings=[*heading.warnings, *page.warnings()])
    write_page(path, "ranking.html", heading, content, data)


class _Page:
    """The lists of the classes and perhaps one ranking, each cut to what a page can hold."""

    def __init__(self, findings: Findings, ranking: Ranking | None) -> None:
        self.findings, self.ranking, n = findings, ranking, findings.listing.n
        evidence = pipeline.evidence(findings.counted, findings.request)
        table, by_class = evidence.table, _for_lists(findings)
        self.lists = lists = _lists(by_class) if by_class else None
        self.noun = "level" if table.levels else account.NOUNS[table.kind]
        self.n_listed = min(max(n, EACH), max(_MOST_ROWS // len(table.classes), 1))
        self.bars = _bars(lists, min(n, self.n_listed))
        self.faded_by_class = alone.faded_by_class(by_class, lists, n) if by_class and lists else {}
        self.best = np.empty(0, np.int64) if ranking is None else ranking.best(_depth(ranking, n))
        self.first = self.best[: max(n, _BARS_OF_COLUMNS if table.levels else _BARS)]
        self.faded = self.first if ranking is None else alone.faded(ranking, self.first)
        needed = [lists.at if lists else self.best[:0]]
        needed += [] if table.levels else [self.best, self.faded]
        self.held = Holdings(evidence, lists, np.concatenate(needed))

    @cached_property
    def shared(self) -> Plain:
        """What both the template and the script read."""
        crosstab, is_text = self.held.crosstab, self.held.table.kind == "text"
        is_by_token = crosstab is not None and crosstab.counts is Counted.TOKENS
        return {
            "noun": self.noun,
            "units": ("tokens" if is_text else "counts") if is_by_token else "rows",
            "listed": self.n_listed,
            "coverage": account.coverage(self.held, self.noun),
            "isOrder": self.ranking is not None and self.ranking.order is not None,
            "isConditional": self.findings.request.conditional,
        }

    def content(self) -> Plain:
        """Return the template's variables."""
        return self.shared | {
            "facts": account.facts(self.findings, self.ranking, self.held),
            "whole": account.NOUNS[self.held.table.kind],
            "overall": self._overall(),
            "lists": self.lists,
            "charts": self.bars,
            "faded": self.faded_by_class,
            "listing": self.findings.listing,
        }

    def data(self) -> Plain:
        """Return the script's."""
        held, against = self.held, self.findings.listing.against
        rival = None if against is None else list(held.classes).index(against)
        return held.as_plain() | self.shared | {"ranked": self._ranked(self.best), "rival": rival}

    def warnings(self) -> list[str]:
        """Return all that was warned of, and the page's own cautions."""
        sources = self.findings.counted, self.ranking, self.lists
        given = [each for source in sources if source is not None for each in source.warnings]
        rows = [row for rows in self.bars.values() for row in rows]
        return given + account.cautions(self.held, rows, self.noun)

    def _ranked(self, features: Array) -> list[Plain]:
        """Return some rows of the one ranking, which are numbered from 1."""
        if (ranking := self.ranking) is None:
            return []
        names = shown_names(self.held.table, features).tolist()
        numbers = {"score": ranking.score[features]}
        columns = {
            "rank": np.arange(1, len(features) + 1),
            "feature": np.array(list(map(display.printable, names)), object),
        }
        if ranking.alone is not None:
            numbers["alone"] = ranking.alone[features]
        if ranking.test is not None and ranking.rough is not None:
            numbers["log10_p"] = ranking.log10_p(features)
            columns["df"] = np.full(len(features), ranking.test.df_of(features))
            columns["low_expected"] = ranking.rough[features] & (not ranking.test.calibrated)
        if ranking.readings is not None:
            columns["read_as"] = np.array(ranking.readings, object)[features]
        columns |= {name: np.array(short(values), object) for name, values in numbers.items()}
        return display.records(columns)

    def _overall(self) -> Plain | None:
        """Return the first rows of the one ranking, with the lengths of their bars out of 100."""
        if (ranking := self.ranking) is None or not len(self.first):
            return None
        # Beside an outline, a bar must be in the score's units.
        drawn = ranking.strength if ranking.taken_by is None else ranking.score
        lengths = {"length": np.nan_to_num(drawn[self.first])}
        if ranking.alone is not None and not ranking.is_by_p:
            lengths["length_alone"] = np.abs(ranking.alone[self.first])
        longest = max(each.max() for each in lengths.values()) or 1
        bars = display.records({name: 100 * (each / longest) for name, each in lengths.items()})
        return {
            "rows": [row | bar for row, bar in zip(self._ranked(self.first), bars, strict=True)],
            "faded": self._ranked(self.faded),
            "is_by_p": ranking.is_by_p,
            "has_p": ranking.test is not None,
            "has_alone": ranking.alone is not None,
            "held": len(self.best),
            "size": len(ranking),
        }


def _for_lists(findings: Findings) -> Findings | None:
    """Return the findings with a request that scores each class, if there can be one."""
    request = findings.request
    if not request.measure.needs_labels:
        return None
    method = request.method if has_top(request.measure.name) else None
    request = replace(request, method=method, combine=None)
    kind = pipeline.kind_of_lists(findings.counted.table)
    return replace(findings, request=pipeline.settle(request, kind))


def _lists(findings: Findings) -> Lists:
    """Return each class's list, as far down as the page has room for scores."""
    counted, request, listing = findings.counted, findings.request, findings.listing
    room = _MOST_ROWS if request.tests_rows or listing.distinct else _MOST_SCORES
    n = max(room // len(counted.table.classes), 1)
    lists = pipeline.top(counted, request, replace(listing, n=n, details=True))
    return alone.with_alone_by_class(findings, lists)


def _depth(ranking: Ranking, n: int) -> int:
    """Return how much of a ranking is shown. Only the start of an order is worked out with care."""
    return _MOST_ROWS if ranking.order is None else min(max(n, OVERALL), _MOST_ROWS)


def _bars(lists: Lists | None, n: int) -> dict[object, list[Plain]]:
    """Return each class's first rows."""
    if lists is None:
        return {}
    columns, bars = (
        lists.columns | {"absent": lists.absent, "length": lists.lengths},
        defaultdict(list),
    )
    first = lists.columns["rank"] <= n
    for row in display.records({name: column[first] for name, column in columns.items()}):
        bars[row["class"]].append(row)
    return {label: bars[label] for label in lists.margins}
