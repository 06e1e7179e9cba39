"""What the page of a ranking shows."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from chisift import display, pipeline
from chisift.arrays import Array, Plain
from chisift.counting.table import names_at
from chisift.files.archive import FilePath
from chisift.inputs.rows import Rows
from chisift.listing.lists import Lists, has_top
from chisift.report import account, alone
from chisift.report.disclosure import Disclosure
from chisift.report.findings import Findings
from chisift.report.holdings import Holdings, short
from chisift.report.page import Heading, write_page
from chisift.report.passages import passages_of
from chisift.scoring.ranking import Ranking
from chisift.scoring.registry import MEASURES, Counted

#: The rows of the tables: for each class, and overall.
EACH, OVERALL = 30, 200
#: The most rows in a table, and the most classes, which keep a page small.
_MOST_ROWS, _MOST_CLASSES = 3000, 200
#: How far down the lists, all told, a page looks for rows in place of those that it withholds.
_REACH = 20_000
#: The bars of the one ranking, unless more are asked for; and of a table's columns.
_BARS, _BARS_OF_COLUMNS = 20, 40
_NOTHING = np.empty(0, np.int64)


def write_ranking(
    path: FilePath,
    findings: Findings,
    ranking: Ranking | None,
    texts: Iterable[Rows] | None,
    heading: Heading | None = None,
) -> None:
    """Write the page of one ranking, or of the lists alone.

    Without ``texts`` the page holds aggregates only: see `Disclosure`. With them it quotes them.
    """
    heading = heading or Heading()
    texts = texts if findings.counted.table.kind == "text" else None
    with warnings.catch_warnings(action="ignore"):  # the result has given them already
        ranking = None if ranking is None else alone.with_alone(findings, ranking)
        page = _Page(findings, ranking, is_quoting=texts is not None)
        content, data = page.content(), page.data()
    if texts is not None:
        data["passages"] = passages_of(findings, page.held, page.listed, page.best, texts)
    heading = replace(heading, warnings=[*heading.warnings, *page.warnings()], public=page.names())
    write_page(path, "ranking.html", heading, content, data)


class _Page:
    """The lists of the classes and perhaps one ranking, each cut to what a page may hold."""

    def __init__(self, findings: Findings, ranking: Ranking | None, is_quoting: bool) -> None:
        self.findings, self.ranking, self.n = findings, ranking, findings.listing.n
        self.task = pipeline.evidence(findings.counted, findings.request)
        self.table, self.by_class, self.is_quoting = (
            self.task.table,
            _by_class(findings),
            is_quoting,
        )

    def content(self) -> Plain:
        """Return the template's variables."""
        return self.shared | {
            "facts": account.facts(self.findings, self.ranking, self.held),
            "whole": account.NOUNS[self.table.kind],
            "overall": self._overall(),
            "lists": self.lists,
            "charts": self.bars,
            "faded": {
                label: self.disclosure.names(columns).tolist()
                for label, columns in self._faded_by_class().items()
            },
            "listing": self.findings.listing,
        }

    def data(self) -> Plain:
        """Return the script's."""
        data, against = self.held.as_plain() | self.shared, self.findings.listing.against
        for label, each in zip(self.classes, data["classes"], strict=True):
            rows = self.listed.get(label, [])
            each["listed"] = self.held.terms(np.array([row["at"] for row in rows], np.int64))
            each["ranks"] = [row["rank"] for row in rows]
        rival = list(self.classes).index(against) if against in self.classes else None
        return data | {"ranked": self._ranked(self.best), "rival": rival}

    def warnings(self) -> list[str]:
        """Return all that was warned of, and the page's own cautions."""
        sources = self.findings.counted, self.ranking, self.lists
        given = [each for source in sources if source is not None for each in source.warnings]
        return given + account.cautions(self.held, self.bars)

    def names(self) -> set[str]:
        """Return the names that a message may quote, as they tell nothing new."""
        table = self.table
        columns = names_at(table.names, np.arange(table.n_features if table.levels else 0))
        return {*map(str, [*MEASURES, *self.classes, *columns.tolist()])}

    @cached_property
    def shared(self) -> Plain:
        """What both the template and the script read."""
        crosstab, is_text = self.held.crosstab, self.table.kind == "text"
        is_by_token = crosstab is not None and crosstab.counts is Counted.TOKENS
        return {
            "noun": account.noun_of(self.table),
            "unitNoun": ("token" if is_text else "count") if is_by_token else "row",
            "coverage": account.coverage(self.held),
            "isOrder": self.ranking is not None and self.ranking.order is not None,
            "nTaken": self.n,
            "given": self.findings.request.conditional and account.covariates(self.findings),
        }

    @cached_property
    def lists(self) -> Lists | None:
        """Each class's list, far enough down to make up for what is withheld."""
        if (findings := self.by_class) is None:
            return None
        listing, request = findings.listing, findings.request
        reach = _MOST_ROWS if request.tests_rows or listing.distinct else _REACH
        n = max(reach // len(self.table.classes), 1)
        return pipeline.top(findings.counted, request, replace(listing, n=n, details=False))

    @cached_property
    def disclosure(self) -> Disclosure:
        """What the page may name, given what the result prints: the ranking, or else the lists."""
        printed, classes = _NOTHING, _NOTHING
        if self.ranking is not None:
            printed = _NOTHING if self.table.levels else self.ranking.best(self.n)
        elif self.lists is not None:
            printed = self.lists.at[self.lists.columns["rank"] <= self.n]
            named = {*self.lists.margins, self.findings.listing.against}
            classes = np.flatnonzero([label in named for label in self.table.classes.tolist()])
        return Disclosure(self.table, printed, classes, self.is_quoting)

    @cached_property
    def classes(self) -> dict[object, int]:
        """The number of each class that the page holds. Those that have lists come first."""
        if self.lists is None:
            return {}
        numbers = {label: c for c, label in enumerate(self.table.classes.tolist())}
        allowed = [label for label, c in numbers.items() if self.disclosure.classes[c]]
        first = {*self.lists.margins, self.findings.listing.against}
        allowed.sort(key=lambda label: (label not in first, -self.table.sizes[numbers[label]]))
        kept = {*allowed[:_MOST_CLASSES], self.findings.listing.against}
        return {label: numbers[label] for label in [*self.lists.margins, *numbers] if label in kept}

    @cached_property
    def listed(self) -> dict[object, list[Plain]]:
        """The rows of each class's list that the page holds. Each is ``at`` a column."""
        if (lists := self.lists) is None:
            return {}
        columns = lists.columns | {"absent": lists.absent, "length": lists.lengths, "at": lists.at}
        allowed, rows = self.disclosure.columns[lists.at], defaultdict(list)
        columns = {name: column[allowed] for name, column in columns.items()}
        for row in display.records(columns | {"feature": self.disclosure.names(columns["at"])}):
            rows[row["class"]].append(row)
        n = min(max(self.n, EACH), _MOST_ROWS // max(len(self.classes), 1))
        return {label: rows[label][:n] for label in lists.margins if label in self.classes}

    @cached_property
    def bars(self) -> dict[object, list[Plain]]:
        """Each class's first rows, with their scores alone if covariates are allowed for."""
        bars = {label: rows[: self.n] for label, rows in self.listed.items()}
        for label, rows in bars.items():
            scored = self.held.scored(label, np.array([row["at"] for row in rows], np.int64))
            for row, score in zip(rows, scored.get("alone", ()), strict=False):
                row["alone"] = score
        return bars

    @cached_property
    def best(self) -> Array:
        """The features of the one ranking that the page holds, best first."""
        return self._allowed(self._order)

    @cached_property
    def first(self) -> Array:
        """Those that have bars."""
        return self.best[: max(self.n, _BARS_OF_COLUMNS if self.table.levels else _BARS)]

    @cached_property
    def faded(self) -> Array:
        """The features that would have bars if they stood alone."""
        return self._allowed(alone.faded(self.ranking, self.first)) if self.ranking else _NOTHING

    @cached_property
    def held(self) -> Holdings:
        needed = [row["at"] for rows in self.listed.values() for row in rows]
        ranked = [] if self.table.levels else [self.best, self.faded]
        columns = np.concatenate([np.array(needed, np.int64), *ranked])
        return Holdings(self.task, self.by_class, self.disclosure, self.classes, columns)

    @cached_property
    def _order(self) -> Array:
        """The start of the one ranking. Only that of a combiner's order is worked out with care."""
        if (ranking := self.ranking) is None:
            return _NOTHING
        room = max(_MOST_ROWS * 20 // max(len(self.classes), 20), OVERALL)
        return ranking.best(room if ranking.order is None else min(max(self.n, OVERALL), room))

    def _allowed(self, features: Array) -> Array:
        """Return those of some features that may be named. A table's columns all may."""
        return features if self.table.levels else features[self.disclosure.columns[features]]

    def _faded_by_class(self) -> dict[object, Array]:
        """Return, for each class, the columns that only the covariates keep from having bars."""
        found, columns = {}, self.held.columns
        for label, rows in self.bars.items():
            if "alone" not in (scored := self.held.scored(label, columns)):
                continue
            wanted = {"present": ~scored["absent_alone"], "absent": scored["absent_alone"]}
            merit = scored["alone"] * wanted.get(self.findings.listing.direction, True)
            leaders = np.argsort(-merit, kind="stable")[: min(self.n, np.count_nonzero(merit))]
            leaders = leaders[scored["explained"][leaders] == alone.Explained.MOST]
            found[label] = columns[leaders][~np.isin(columns[leaders], [row["at"] for row in rows])]
        return found

    def _ranked(self, features: Array) -> list[Plain]:
        """Return some rows of the one ranking."""
        if (ranking := self.ranking) is None:
            return []
        table, ranks = self.table, np.zeros(self.table.n_features, np.int64)
        ranks[self._order] = np.arange(1, len(self._order) + 1)
        names = names_at(table.names, features) if table.levels else self.disclosure.names(features)
        numbers = {"score": ranking.score[features]}
        columns = {
            "rank": ranks[features],
            "feature": np.array(list(map(display.printable, names.tolist())), object),
        }
        if ranking.alone is not None:
            numbers["alone"] = ranking.alone[features]
        if ranking.taken_by is not None:
            numbers["log10_p"] = -ranking.taken_by[features]
        elif ranking.test is not None:
            numbers["log10_p"] = ranking.log10_p(features)
            columns["df"] = np.full(len(features), ranking.test.df_of(features))
        if ranking.readings is not None:
            columns["read_as"] = np.array(ranking.readings, object)[features]
        columns |= {name: np.array(short(values), object) for name, values in numbers.items()}
        return display.records(columns)

    def _overall(self) -> Plain | None:
        """Return the first rows of the one ranking, with the lengths of their bars out of 100."""
        if (ranking := self.ranking) is None or not len(self.first):
            return None
        is_by_p = ranking.is_by_p or ranking.taken_by is not None
        lengths = {"length": np.nan_to_num(ranking.strength[self.first])}
        if ranking.alone is not None and not is_by_p:  # an outline is in the score's units
            lengths["length_alone"] = np.abs(ranking.alone[self.first])
        longest = max(each.max() for each in lengths.values()) or 1
        bars = display.records({name: 100 * (each / longest) for name, each in lengths.items()})
        rows = [row | bar for row, bar in zip(self._ranked(self.first), bars, strict=True)]
        return {
            "rows": rows,
            "faded": self._ranked(self.faded),
            "is_by_p": is_by_p,
            "has_p": "log10_p" in rows[0],
            "has_alone": ranking.alone is not None,
            "held": len(self.best),
            "size": len(ranking),
        }


def _by_class(findings: Findings) -> Findings | None:
    """Return the findings with a request that scores each class, if there can be one."""
    request = findings.request
    if not request.measure.needs_labels:
        return None
    method = request.method if has_top(request.measure.name) else None
    request = replace(request, method=method, combine=None)
    kind = pipeline.kind_of_lists(findings.counted.table)
    return replace(findings, request=pipeline.settle(request, kind))
