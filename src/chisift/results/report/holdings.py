"""The counts and scores that a ranking's page holds for its script, within a budget.

The library scores every term that is held in every class, so that the script works out no
statistic. Many terms have the very same numbers in a class, and share one *result*.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Floats, Plain, divide
from chisift.counting.families import family_members
from chisift.counting.table import names_at
from chisift.display import number, printable
from chisift.results.report import alone
from chisift.results.report.disclosure import Disclosure
from chisift.results.report.entries import Entries
from chisift.stats.contrast import CLASS_RATE
from chisift.stats.crosstab import Crosstab
from chisift.stats.lists import Lists, term_numbers
from chisift.stats.measures.one_class import MEANS, ODDS_RATIO, RATIO, effect_size_in
from chisift.stats.registry import Counted
from chisift.stats.significance.intervals import share

#: The most terms, the most pairs of a term and a class, and the most distinct results among those.
_MOST_TERMS, _MOST_PAIRS, _MOST_RESULTS = 60_000, 700_000, 90_000
#: The library's numbers that are held for each result.
_SCORES = ("score", "log10_p", "log10_q")
_GROUPS = ("groups_in", "groups_in_all", "groups_out", "groups_out_all")
#: What an effect comes from, which under covariates or groups the bare counts do not give.
_ADJUSTED = ("in_rate", "out_rate", *MEANS)


@dataclass(frozen=True)
class Holdings:
    """The ``needed`` entries and, as far as there is room, the commonest others."""

    entries: Entries
    disclosure: Disclosure
    #: Each class's number in the table, in the page's order.
    classes: dict[object, int]
    needed: Array

    @cached_property
    def at(self) -> Array:
        """The entries that are held, the needed ones first. A term is a position among them."""
        if not self._results:
            return self._wanted
        # Results are numbered as they first occur, so the running maximum counts them.
        spent = sum(np.maximum.accumulate(numbers) + 1 for numbers, _ in self._results.values())
        return self._wanted[: max(np.sum(spent <= _MOST_RESULTS), len(set(self.needed.tolist())))]

    def terms(self, at: Array) -> list[int]:
        """Return where some of the held entries stand."""
        terms: list[int] = self._term_of[at].tolist()
        return terms

    @property
    def effect(self) -> str:
        """The name of the effect size."""
        return (effect_size_in(next(iter(self._scored.values()), {})) or RATIO)[0]

    def scored(self, label: object, at: Array) -> dict[str, Array]:
        """Return the numbers of some of the held entries in a class."""
        terms = self.terms(at)
        return {name: column[terms] for name, column in self._scored.get(label, {}).items()}

    def as_plain(self) -> Plain:
        """Return what ``counts.js`` reads."""
        table, crosstab, held = self.entries.table, self.entries.crosstab, self.at
        data = {
            "names": list(map(printable, self.disclosure.names(held).tolist())),
            "unit": crosstab and ("token" if crosstab.counts is Counted.TOKENS else "row"),
            "size": crosstab.n if crosstab else table.weight,
            "rows": table.weight,
            "counts": short(crosstab.totals[held]) if crosstab else [],
            "readsSums": self.entries.task.measure.counts is Counted.SUMS,
            "classes": [self._class(label, c) for label, c in self.classes.items()],
            "best": self.best_classes[: len(held)].tolist(),
            "members": self._members(),
        }
        return data | self._levels()

    def _members(self) -> dict[str, list[str]]:
        """Return the commonest words of each family, of those that may be named."""
        table, found = self.entries.table, {}
        for family, words in family_members(table, self.at).items():
            members = term_numbers(table, words)
            names = self.disclosure.names(members[self.disclosure.allowed[members]])
            found[printable(family)] = list(map(printable, names.tolist()))
        return found

    def _levels(self) -> Plain:
        """Return a table's columns, each with its levels' terms in order, and the levels' names."""
        if (levels := self.entries.levels) is None:
            return {}
        table, held = self.entries.table, np.sort(self.at[~levels.is_term[self.at]])
        features = np.setdiff1d(np.arange(table.n_features - levels.n_terms), list(table.excluded))
        every = levels.feature_indices[self.entries.candidates]
        sizes = np.bincount(every, minlength=table.n_features)[features].tolist()
        names, readings = names_at(table.names, features).tolist(), levels.descriptions(features)
        columns = {
            j: {"name": printable(name), "reading": reading, "size": size, "terms": []}
            for j, name, reading, size in zip(
                features.tolist(), names, readings, sizes, strict=True
            )
        }
        terms = self.terms(held)
        for j, term in zip(levels.feature_indices[held].tolist(), terms, strict=True):
            columns[j]["terms"].append(term)
        named = dict(zip(terms, map(printable, self.disclosure.level_names(held)), strict=True))
        return {"columns": list(columns.values()), "levels": named}

    @cached_property
    def best_classes(self) -> Array:
        """For each term, the place of the class that its presence marks most, or else -1."""
        merits = np.full((len(self.classes) + 1, len(self._wanted)), -np.inf)
        for place, label in enumerate(self.classes, 1):
            if scored := self._scored.get(label):
                merit = np.abs(scored["merit"])
                merits[place] = np.where(scored["absent"], -merit, merit)
        return np.asarray(np.nan_to_num(merits, nan=-np.inf, neginf=-np.inf).argmax(axis=0) - 1)

    @cached_property
    def _term_of(self) -> Array:
        return self._places(self.at)

    def _places(self, at: Array) -> Array:
        places = np.full(len(self.entries), -1)
        places[at] = np.arange(len(at))
        return places

    @cached_property
    def _wanted(self) -> Array:
        """The entries that are scored, in the order in which they are given room."""
        entries, method = self.entries, self.entries.analysis.method
        others = entries.candidates[self.disclosure.allowed[entries.candidates]]
        if entries.crosstab is not None:
            others = others[np.argsort(-entries.crosstab.totals[others], kind="stable")]
        if entries.levels is not None:  # a table's own levels come before the terms of its text
            others = others[np.argsort(entries.levels.is_term[others], kind="stable")]
        # An adjusted test gives each pair a result of its own.
        pairs = _MOST_RESULTS // 2 if method.is_adjusted or method.reads_values else _MOST_PAIRS
        room = min(_MOST_TERMS, pairs // max(len(self.classes), 1))
        both = np.concatenate([self.needed, others[:room]])
        return both[np.sort(np.unique(both, return_index=True)[1])]

    @cached_property
    def _scored(self) -> dict[object, dict[str, Array]]:
        """For each class but a rival, the library's numbers for each wanted entry."""
        entries, analysis = self.entries, self.entries.analysis
        labels = [label for label in self.classes if label != analysis.listing.against]
        if not (labels and len(self._wanted)):
            return {}
        lists = entries.in_classes(self._wanted, labels)
        columns = {
            name: lists.columns[name] for name in (*_SCORES, *_GROUPS) if name in lists.columns
        }
        merit = lists.columns["log10_p" if lists.is_by_p else "score"]
        columns |= {"absent": lists.absent, "merit": merit}
        if entries.crosstab is not None:
            columns |= self._counted(lists, labels)
            is_plain = analysis.listing.direction == "present" and analysis.listing.against is None
            if is_plain and not (entries.levels or analysis.method.is_adjusted):
                columns |= _blanked(columns)
        if analysis.method.is_adjusted:
            plain = Entries(alone.unadjusted(analysis)).in_classes(self._wanted, labels)
            columns |= alone.beside(lists, plain)
        # There is a row for each class of one entry, and then for each of the next.
        rows = self._places(lists.at[:: len(labels)])[self._wanted] * len(labels)
        return {
            label: {name: column[rows + i] for name, column in columns.items()}
            for i, label in enumerate(labels)
        }

    def _counted(self, lists: Lists, labels: list[object]) -> dict[str, Array]:
        """Return the counts of some rows, what they are out of, and their effect sizes."""
        found, n = lists.columns, len(labels)
        inside, outside = found["in_class"], found["outside"]
        places = np.arange(len(lists.at)) % n
        size, rest = np.array([lists.margins[label] for label in labels])[places].T
        if (levels := self.entries.levels) is not None:  # rows without a value may be left out
            tables, own = levels.feature_indices[lists.at] * n + places, ~levels.is_term[lists.at]
            size[own], rest[own] = (
                np.bincount(tables, each)[tables[own]] for each in (inside, outside)
            )
        columns = {"in_class": inside, "outside": outside, "size": size, "rest": rest}
        wanted = [*RATIO, *ODDS_RATIO, *CLASS_RATE[1:]]
        wanted += _ADJUSTED * self.entries.analysis.method.is_adjusted
        columns |= {name: found[name] for name in wanted if name in found}
        if self.entries.task.measure.counts in (Counted.SUMS, Counted.DOC_AND_TERM_FREQ):
            columns |= self._sums(lists.at[::n], labels)
        return columns

    def _sums(self, at: Array, labels: list[object]) -> dict[str, Array]:
        crosstab = Crosstab.of(self.entries.table, Counted.SUMS)
        totals, rival = crosstab.totals, self.entries.analysis.listing.against

        def of(label: object) -> Floats:
            cells = crosstab.cells_of(self.classes[label])
            sums = np.bincount(crosstab.features[cells], crosstab.values[cells], len(totals))
            return np.asarray(sums[at], np.float64)

        inside = np.column_stack([of(label) for label in labels]).ravel()
        outside = np.repeat(totals[at] if rival is None else of(rival), len(labels))
        return {"in_sum": inside, "out_sum": np.maximum(outside - inside * (rival is None), 0)}

    @cached_property
    def _results(self) -> dict[object, tuple[Array, Array]]:
        """For each class, the number of each term's result, and the first term that has each."""
        found = {}
        for label, columns in self._scored.items():
            rows = np.column_stack(list(columns.values())).astype(np.float64)
            keys = np.ascontiguousarray(rows).view(f"V{8 * len(columns)}").ravel()
            _, firsts, numbers = np.unique(keys, return_index=True, return_inverse=True)
            found[label] = np.argsort(np.argsort(firsts))[numbers], np.sort(firsts)
        return found

    def _class(self, label: object, c: int) -> Plain:
        rows, crosstab = float(self.entries.table.sizes[c]), self.entries.crosstab
        size = float(crosstab.sizes[c]) if crosstab else rows
        plain: Plain = {"name": printable(label), "rows": rows, "size": size}
        if label not in self._results:
            return plain
        numbers, firsts = self._results[label]
        firsts, columns = firsts[firsts < len(self.at)], self._scored[label]
        results = {
            name: short(_as_shown(name, column[firsts].astype(np.float64)))
            for name, column in columns.items()
            if name not in ("merit", "absent_alone")
        }
        if "in_class" in columns:  # the lower limit of each count's rate, for sorting
            counts = np.unique(columns["in_class"][firsts]) / 1
            limits = share(divide(counts, np.full(len(counts), size)), np.full(len(counts), size))
            lows = short(_as_shown("class_rate_low", limits.low))
            plain["lowOf"] = list(zip(short(counts), lows, strict=True))
        return plain | {"resultOf": numbers[: len(self.at)].tolist(), "results": results}


def _blanked(columns: dict[str, Array]) -> dict[str, Array]:
    """Give one blank result to the terms that a class lacks, and that chance would not give it.

    Their scores tell nothing, and with many classes they would fill the page.
    """
    size, rest = columns["size"], columns["rest"]
    is_idle = (columns["in_class"] == 0) & (columns["outside"] * size < size + rest)
    blanked = {*_SCORES, "merit", "outside", "out_sum", *RATIO} & set(columns)
    return {name: np.where(is_idle, np.nan, columns[name]) for name in blanked}


def _as_shown(name: str, values: Floats) -> Floats:
    """Round a column as the page shows it. Further digits would double the size of the file."""
    if name in ("score", "alone"):
        return np.array([float(number(value).replace(",", "")) for value in values.tolist()])
    if name in ("log10_p", "log10_q"):  # two figures of p itself
        with np.errstate(invalid="ignore"):
            mantissa = (10 ** (values - np.floor(values))).round(1)
        return (np.floor(values) + np.log10(mantissa)).round(3)
    if name in (*_ADJUSTED, *CLASS_RATE):
        return np.array([float(f"{value:.3g}") for value in values.tolist()])
    return values.round(2) if name in (*RATIO, *ODDS_RATIO) else values


def short(values: Floats) -> list[float | None]:
    """Return numbers for JSON: whole ones as they are, others to nine figures, and no NaN.

    >>> short(np.array([2.0, 123456789])), short(np.array([1 / 3, np.nan]))
    ([2, 123456789], [0.333333333, None])
    """
    return list(map(_short, values.astype(np.float64).tolist()))


def _short(value: float) -> float | None:
    if value.is_integer() and abs(value) < 2**53:
        return int(value)
    return float(f"{value:.9g}") if math.isfinite(value) else None
