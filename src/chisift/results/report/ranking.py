"""What the page of a ranking shows."""

import warnings
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from chisift import display, pipeline
from chisift.arrays import Array, Plain
from chisift.counting.counts import ClassCounts
from chisift.counting.table import TermTable, names_at, term_prefix
from chisift.data.rows import Rows
from chisift.errors import noting_warnings
from chisift.files.formats import FilePath
from chisift.pipeline.analysis import Analysis
from chisift.pipeline.preparation import ranks_indicators, warn_of_labels
from chisift.results.report import account, alone
from chisift.results.report.disclosure import Disclosure
from chisift.results.report.entries import Entries, as_ranked
from chisift.results.report.holdings import Holdings, short
from chisift.results.report.page import Heading, write_page
from chisift.results.report.passages import passages_of
from chisift.results.report.periods import in_ranges
from chisift.stats.lists import Lists
from chisift.stats.method import Method
from chisift.stats.ranking import Ranking
from chisift.stats.registry import MEASURES, Counted

#: The rows of the tables: for each class, and overall.
EACH, OVERALL = 30, 200
#: The most rows in a table, and the most classes, which keep a page small.
_MOST_ROWS, _MOST_CLASSES = 3000, 200
#: How far down the lists, all told, a page looks for rows in place of those that it withholds.
_REACH = 20_000
#: The bars of the one ranking, unless more are asked for; and of a table's columns.
_BARS, _BARS_OF_COLUMNS = 20, 40
_NOTHING = np.empty(0, np.int64)
_EACH_ALONE = (
    "This page scores each feature alone. The result's own order cannot be put on a page "
    "without its rows, which are no longer at hand."
)

_Result: TypeAlias = Ranking | Lists | None


def write_ranking(
    path: FilePath,
    analysis: Analysis,
    result: _Result,
    texts: Iterable[Rows] | None,
    heading: Heading | None = None,
) -> None:
    """Write the page of each class's list and, if the result is one, of a ranking.

    ``result`` is what the user is shown; ``None`` stands for the first rows of each class's list.
    Without ``texts`` the page holds aggregates only: see `Disclosure`. With them it quotes them.
    """
    heading = heading or Heading()
    texts = texts if isinstance(analysis.counts.table, TermTable) else None
    with warnings.catch_warnings(action="ignore"):  # the result has given them already
        if analysis.method.is_trend and isinstance(result, Ranking):
            analysis, result = in_ranges(analysis), alone.with_alone(analysis, result)
        if analysis.counts.data is None and ranks_indicators(analysis.counts, analysis.method):
            analysis, result = _found_again(analysis, result)
        page = _Page(analysis, result, is_quoting=texts is not None)
        if reduced := page.plain_disclosure.without_small_classes(analysis):
            page = _Page(*_found_again(reduced, result), False, is_reduced=True)
        if pooled := page.plain_disclosure.pooling():
            analysis = replace(page.counted, counts=replace(page.counted.counts, pooled=pooled))
            is_same = isinstance(page.result, Lists) and not analysis.method.merge
            found = (analysis, page.result) if is_same else _found_again(analysis, page.result)
            page = _Page(*found, False, page.is_reduced)
        content, data = page.content(), page.data()
    if texts is not None:
        data["passages"] = passages_of(page.held, page.listed, page.best, texts)
    public = page.names() | set(data.get("levels", {}).values())
    heading = replace(heading, warnings=[*heading.warnings, *page.warnings()], public=public)
    write_page(path, "ranking.html", heading, content, data)


def _found_again(analysis: Analysis, result: _Result) -> tuple[Analysis, _Result]:
    """Return a result as it is once a few rows are hidden, which its own scores would give away."""
    counts, method = analysis.counts, analysis.method
    if isinstance(result, Lists) and counts.table.kind == "categories":
        return analysis, replace(result, at=np.full(len(result.at), -1))  # the levels may differ
    if not (isinstance(result, Ranking) and method.measure.needs_labels):
        return analysis, result
    if result.combine == "trend":  # whose scores are not made from the counts on the page
        return analysis, result
    if counts.data is not None or not replace(method, families=False).reads_rows:
        return analysis, replace(pipeline.score(counts, method, result.k), n_taken=result.n_taken)
    plain = Entries.of(replace(analysis, counts=ClassCounts(counts.tables, pooled=counts.pooled)))
    ranking = pipeline.score(plain.analysis.counts, plain.analysis.method)
    return plain.analysis, replace(ranking, notes=[*ranking.notes, _EACH_ALONE])


class _Page:
    """The lists of the classes and perhaps one ranking, each cut to what a page may hold."""

    def __init__(
        self,
        analysis: Analysis,
        result: _Result,
        is_quoting: bool,
        is_reduced: bool = False,
    ) -> None:
        self.counted, self.result, self.is_quoting = analysis, result, is_quoting
        self.analysis = analysis = as_ranked(analysis)
        self.is_reduced = is_reduced
        self.ranking = alone.with_alone(analysis, result) if isinstance(result, Ranking) else None
        self.entries, self.listing = Entries.of(analysis), analysis.listing
        self.table, self.n = self.entries.table, max(analysis.listing.n, self.n_taken or 0)

    def content(self) -> Plain:
        """Return the template's variables."""
        reasons = {j: why for j, why in self.table.excluded.items() if why}
        unranked = names_at(self.table.names, np.array(list(reasons), np.int64)).tolist()
        return self.shared | {
            "facts": account.facts(self.analysis, self.ranking, self.held),
            "overall": self._overall(),
            "unranked": list(zip(unranked, reasons.values(), strict=True)),
            "lists": self.lists,
            "charts": self.bars,
            "faded": {
                label: self.disclosure.names(at).tolist()
                for label, at in self._faded_by_class().items()
            },
            "listing": self.listing,
        }

    def data(self) -> Plain:
        """Return the script's."""
        data, against = self.held.as_plain() | self.shared, self.listing.against
        for label, each in zip(self.classes, data["classes"], strict=True):
            rows = self.listed.get(label, [])
            each["listed"] = self.held.terms(np.array([row["at"] for row in rows], np.int64))
            each["ranks"] = [row["rank"] for row in rows]
        rival = list(self.classes).index(against) if against in self.classes else None
        data["prefixes"] = list(map(term_prefix, self.counted.counts.tables[1:]))
        return data | {"ranked": self._ranked(self.best), "rival": rival}

    def warnings(self) -> list[str]:
        """Return all that was warned of or noted, and the page's own cautions."""
        results = [each for each in (self.ranking, self.lists) if each is not None]
        with noting_warnings() as said, warnings.catch_warnings(action="ignore"):
            warn_of_labels(self.analysis.counts, self.analysis.method)
        said += self.analysis.counts.warnings
        said += [message for each in results for message in (*each.warnings, *each.notes)]
        # The columns that were not ranked have a section of their own.
        said = [message for message in said if not message.startswith("Not ranked: ")]
        return said + account.cautions(self.held, self.bars, account.class_noun(self.ranking))

    def names(self) -> set[str]:
        """Return the names that a message may quote, as they tell nothing new."""
        first = self.analysis.counts.table
        columns = names_at(first.names, np.arange(first.n_features * (first.kind == "categories")))
        return {*map(str, [*MEASURES, *self.classes, *columns.tolist()])}

    @cached_property
    def shared(self) -> Plain:
        """What both the template and the script read."""
        crosstab, levels = self.entries.crosstab, self.entries.levels
        unit = "row"
        if crosstab is not None and crosstab.counts is Counted.TOKENS:
            unit = "token" if isinstance(self.table, TermTable) else "count"
        is_mixed = levels is not None and levels.n_terms > 0
        return {
            "noun": self.entries.noun,
            "whole": "feature" if is_mixed else self.table.noun,
            "hasLevels": levels is not None,
            "unitNoun": unit,
            "coverage": account.coverage(self.held),
            "isOrder": self.ranking is not None and self.ranking.order is not None,
            "nTaken": self.n_taken,
            "classNoun": account.class_noun(self.ranking),
            "groupNoun": account.group_noun(self.analysis),
            "allRows": "all rows"
            if levels is None or self.entries.task.missing == "level"
            else "the rows that have a value in the column",
            "effect": self.held.effect,
            "hasCounts": crosstab is not None,
            "isMerged": self.analysis.method.merge,
            "given": account.allowance(self.analysis),
            "isGrouped": self.analysis.method.grouped,
        }

    @cached_property
    def n_taken(self) -> int | None:
        """Where the user cut an order of selection, if they did."""
        ranking = self.ranking
        return ranking.n_taken if ranking is not None and ranking.order is not None else None

    @cached_property
    def lists(self) -> Lists | None:
        """Each class's list, far enough down to make up for what is withheld."""
        if not self.entries.has_classes:
            return None
        analysis = self.entries.analysis
        reach = _MOST_ROWS if analysis.method.is_adjusted or self.listing.distinct else _REACH
        n = max(reach // len(self.table.classes), 1)
        return pipeline.top(replace(analysis, listing=replace(self.listing, n=n, details=False)))

    @cached_property
    def disclosure(self) -> Disclosure:
        """What the page may name, given what the result prints."""
        printed, classes = _NOTHING, _NOTHING
        if self.ranking is not None:
            printed = self.entries.of_features(self.ranking.best(self.n))
        elif (lists := self.result if isinstance(self.result, Lists) else self.lists) is not None:
            if "rank" in lists.columns:
                printed = lists.at[lists.columns["rank"] <= self.n]
            elif not self.analysis.method.merge:  # a lookup numbers merged levels in its own way
                printed = lists.at
            named = {*lists.margins, self.listing.against}
            classes = np.flatnonzero([label in named for label in self.table.classes.tolist()])
        printed = printed[(printed >= 0) & (printed < len(self.entries))]
        return Disclosure(self.entries, printed, classes, self.is_quoting, self.is_reduced)

    @cached_property
    def plain_disclosure(self) -> Disclosure:
        """The same of a table's own levels, before any were merged or made into indicators."""
        counts, method = self.counted.counts, self.counted.method
        if not (method.merge or ranks_indicators(counts, method)):
            return self.disclosure
        plain = Method("chi2_categorical", missing=method.missing)
        entries = Entries(Analysis(ClassCounts((counts.table,)), plain))
        return replace(self.disclosure, entries=entries, printed=_NOTHING)

    @cached_property
    def classes(self) -> dict[object, int]:
        """The number of each class that the page holds. Those that have lists come first."""
        if self.lists is None:
            return {}
        numbers = {label: c for c, label in enumerate(self.table.classes.tolist())}
        allowed = [label for label, c in numbers.items() if self.disclosure.classes[c]]
        first = {*self.lists.margins, self.listing.against}
        allowed.sort(key=lambda label: (label not in first, -self.table.sizes[numbers[label]]))
        kept = {*allowed[:_MOST_CLASSES], self.listing.against}
        return {label: numbers[label] for label in [*self.lists.margins, *numbers] if label in kept}

    @cached_property
    def listed(self) -> dict[object, list[Plain]]:
        """The rows of each class's list that the page holds. Each is ``at`` an entry."""
        if (lists := self.lists) is None:
            return {}
        columns = lists.columns | {"absent": lists.absent, "at": lists.at}
        allowed, rows = self.disclosure.allowed[lists.at], defaultdict(list)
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
        return self.best[: max(self.n, _BARS_OF_COLUMNS if self.entries.levels else _BARS)]

    @cached_property
    def faded(self) -> Array:
        """The features that would have bars if they stood alone."""
        return self._allowed(alone.faded(self.ranking, self.first)) if self.ranking else _NOTHING

    @cached_property
    def held(self) -> Holdings:
        needed = [row["at"] for rows in self.listed.values() for row in rows]
        ranked = self.entries.of_features(np.concatenate([self.best, self.faded]))
        at = np.concatenate([np.array(needed, np.int64), ranked[ranked >= 0]])
        return Holdings(self.entries, self.disclosure, self.classes, at)

    @cached_property
    def _order(self) -> Array:
        """The start of the one ranking. Only that of a combiner's order is worked out with care."""
        if (ranking := self.ranking) is None:
            return _NOTHING
        room = max(_MOST_ROWS * 20 // max(len(self.classes), 20), OVERALL)
        return ranking.best(room if ranking.order is None else min(max(self.n, OVERALL), room))

    def _allowed(self, features: Array) -> Array:
        """Return those of some features that may be named. A table's columns all may."""
        at = self.entries.of_features(features)
        return features[(at < 0) | self.disclosure.allowed[at]]

    def _faded_by_class(self) -> dict[object, Array]:
        """Return, for each class, the entries that only the covariates keep from having bars."""
        found, at = {}, self.held.at
        for label, rows in self.bars.items():
            if "alone" not in (scored := self.held.scored(label, at)):
                continue
            wanted = {"present": ~scored["absent_alone"], "absent": scored["absent_alone"]}
            merit = scored["alone"] * wanted.get(self.listing.direction, True)
            leaders = np.argsort(-merit, kind="stable")[: min(self.n, np.count_nonzero(merit))]
            leaders = leaders[scored["explained"][leaders] == alone.Explained.GONE]
            found[label] = at[leaders][~np.isin(at[leaders], [row["at"] for row in rows])]
        return found

    def _ranked(self, features: Array) -> list[Plain]:
        """Return some rows of the one ranking."""
        if (ranking := self.ranking) is None:
            return []
        ranks, at = np.zeros(len(ranking.score), np.int64), self.entries.of_features(features)
        ranks[self._order] = np.arange(1, len(self._order) + 1)
        names = names_at(self.table.names, features).astype(object)
        names[at >= 0] = self.disclosure.names(at[at >= 0])
        numbers = {"score": ranking.score[features]}
        columns = {
            "rank": ranks[features],
            "feature": np.array(list(map(display.printable, names.tolist())), object),
            "opens": np.where(at < 0, "column", "term"),
        }
        if ranking.alone is not None:
            numbers["alone"] = ranking.alone[features]
        if ranking.explained is not None:
            columns["explained"] = ranking.explained[features]
        if self.n_taken is not None:
            columns["taken"] = (ranks[features] > 0) & (ranks[features] <= self.n_taken)
        if ranking.order is not None and ranking.merit is not None:
            numbers["log10_p"] = -ranking.merit[features]
        elif ranking.test is not None:
            numbers["log10_p"] = ranking.log10_p[features]
            columns["df"] = np.broadcast_to(ranking.test.df, len(ranks))[features]
        if ranking.describe is not None and self.entries.levels is not None:
            columns["read_as"] = np.array(ranking.describe(features), object)
        if ranking.effects:
            columns["direction"] = self._directions(features, names)
        columns |= {name: np.array(short(values), object) for name, values in numbers.items()}
        return display.records(columns)

    def _directions(self, features: Array, names: Array) -> Array:
        """Say which way some features go over a trend's label: by a level, if that may be named."""
        assert self.ranking is not None
        directions = self.ranking.effects["direction"][features]
        if (levels := self.ranking.effects.get("level")) is None:
            return directions
        held = set(self.disclosure.names(self.held.at).tolist())
        for i, (name, level) in enumerate(zip(names, levels[features], strict=True)):
            if level is not None and directions[i] is not None:
                is_named = f"{name} = {level}" in held
                directions[i] = f"{display.printable(level)} {directions[i]}" if is_named else None
        return directions

    def _overall(self) -> Plain | None:
        """Return the first rows of the one ranking, with the lengths of their bars out of 100."""
        if (ranking := self.ranking) is None or not len(self.first):
            return None
        lengths = {"length": np.nan_to_num(ranking.bars[self.first])}
        if ranking.alone is not None and ranking.has_bars_of_scores:
            lengths["length_alone"] = np.abs(ranking.alone[self.first])
        longest = max(each.max() for each in lengths.values()) or 1
        bars = display.records({name: 100 * (each / longest) for name, each in lengths.items()})
        rows = [row | bar for row, bar in zip(self._ranked(self.first), bars, strict=True)]
        return {
            "rows": rows,
            "faded": self._ranked(self.faded),
            "explained": account.bars(ranking, self.shared["whole"]),
            "has_p": "log10_p" in rows[0],
            "is_trend": ranking.combine == "trend",
            "has_alone": ranking.alone is not None,
            "held": len(self.best),
            "size": len(ranking),
        }
