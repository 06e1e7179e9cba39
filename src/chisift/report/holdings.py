"""The counts and scores that a ranking's page holds for its script, within a budget.

The library scores every term that is held in every class, so that the script works out no
statistic. Many terms have the very same numbers in a class, and share one *result*.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Floats, Plain
from chisift.counting.table import Table, names_at
from chisift.display import number, printable
from chisift.listing.lists import Lists, in_every_class
from chisift.report import alone
from chisift.report.disclosure import Disclosure
from chisift.report.findings import Findings
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.registry import Counted
from chisift.scoring.task import Task

#: The most terms, the most pairs of a term and a class, and the most distinct results among those.
_MOST_TERMS, _MOST_PAIRS, _MOST_RESULTS = 60_000, 700_000, 90_000
#: The library's numbers that are held for each result.
_SCORES = ("score", "log10_p", "log10_q")


@dataclass(frozen=True)
class Holdings:
    """The ``needed`` columns of a table and, as far as there is room, its commonest others."""

    task: Task
    #: Findings whose request scores each class; ``None`` if the method knows of no classes.
    by_class: Findings | None
    disclosure: Disclosure
    #: Each class's number in the table, in the page's order.
    classes: dict[object, int]
    needed: Array

    @property
    def table(self) -> Table:
        return self.task.table

    @cached_property
    def reads(self) -> Counted:
        """What the classes were scored from."""
        return (self.by_class.request if self.by_class else self.task).measure.counts

    @cached_property
    def crosstab(self) -> Crosstab | None:
        """What rates are worked out from, as in the lists; ``None`` if nothing was counted."""
        if self.reads is Counted.VALUES:
            return None
        by_token = self.reads is Counted.TOKENS or self.table.cells.doc_freq is None
        return Crosstab.of(self.table, Counted.TOKENS if by_token else Counted.DOC_FREQ)

    @cached_property
    def candidates(self) -> Array:
        """The columns that occur, and that pass the limits on frequency."""
        table, crosstab, eligible = self.table, self.crosstab, self.task.eligible
        occurs = np.ones(table.n_columns, bool) if crosstab is None else crosstab.totals > 0
        if table.levels is not None and self.task.missing != "level":
            occurs &= ~table.levels.is_missing
        return np.flatnonzero(occurs if eligible is None else occurs & eligible)

    @cached_property
    def columns(self) -> Array:
        """The columns that are held, the needed ones first. A term is a position among them."""
        if not self._results:
            return self._wanted
        # Results are numbered as they first occur, so the running maximum counts them.
        spent = sum(np.maximum.accumulate(numbers) + 1 for numbers, _ in self._results.values())
        return self._wanted[: max(np.sum(spent <= _MOST_RESULTS), len(set(self.needed.tolist())))]

    def terms(self, columns: Array) -> list[int]:
        """Return where some of the held columns stand."""
        terms: list[int] = self._term_of[columns].tolist()
        return terms

    def scored(self, label: object, columns: Array) -> dict[str, Array]:
        """Return the numbers of some of the held columns in a class."""
        terms = self.terms(columns)
        return {name: column[terms] for name, column in self._scored.get(label, {}).items()}

    def as_plain(self) -> Plain:
        """Return what ``counts.js`` reads."""
        table, crosstab, held = self.table, self.crosstab, self.columns
        data = {
            "names": list(map(printable, self.disclosure.names(held).tolist())),
            "unit": crosstab and ("token" if crosstab.counts is Counted.TOKENS else "row"),
            "size": crosstab.n if crosstab else table.weight,
            "rows": table.weight,
            "counts": short(crosstab.totals[held]) if crosstab else [],
            "readsSums": self.reads is Counted.SUMS,
            "classes": [self._class(label, c) for label, c in self.classes.items()],
            "best": self.best_classes[: len(held)].tolist(),
        }
        if (levels := table.levels) is None:
            return data
        sizes = np.bincount(levels.feature_indices[self.candidates], minlength=table.n_features)
        features, owners = levels.feature_indices[held], np.argsort(held)
        names = names_at(table.names, np.arange(table.n_features)).tolist()
        values = levels.values.take(held).to_pylist()
        columns = [
            {"name": printable(name), "reading": reading, "size": size, "terms": []}
            for name, reading, size in zip(names, levels.readings, sizes.tolist(), strict=True)
        ]
        for term in owners.tolist():
            columns[features[term]]["terms"].append(term)
        return data | {
            "columns": columns,
            "levels": ["(missing)" if value is None else printable(value) for value in values],
        }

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
        return self._places(self.columns)

    def _places(self, columns: Array) -> Array:
        places = np.full(self.table.n_columns, -1)
        places[columns] = np.arange(len(columns))
        return places

    @cached_property
    def _wanted(self) -> Array:
        """The columns that are scored, in the order in which they are given room."""
        others = self.candidates[self.disclosure.columns[self.candidates]]
        if self.crosstab is not None:
            others = others[np.argsort(-self.crosstab.totals[others], kind="stable")]
        # A test that reads the rows gives each pair a result of its own.
        pairs = _MOST_RESULTS // 2 if self.task.method.tests_rows else _MOST_PAIRS
        room = min(_MOST_TERMS, pairs // max(len(self.classes), 1))
        both = np.concatenate([self.needed, others[:room]])
        return both[np.sort(np.unique(both, return_index=True)[1])]

    @cached_property
    def _scored(self) -> dict[object, dict[str, Array]]:
        """For each class but a rival, the library's numbers for each wanted column."""
        if (findings := self.by_class) is None or not len(self._wanted):
            return {}
        labels = [label for label in self.classes if label != findings.listing.against]
        if not labels:
            return {}
        lists = self._looked_up(findings, labels)
        columns = {name: lists.columns[name] for name in _SCORES}
        columns |= {"absent": lists.absent, "merit": lists.lengths}
        if self.crosstab is not None:
            columns |= self._counted(lists, labels)
            if self._may_blank(findings):
                columns |= _blanked(columns)
        if findings.request.conditional:
            plain = self._looked_up(alone.without_covariates(findings), labels)
            columns |= alone.beside(lists, plain)
        # A lookup has a row for each class of one column, and then for each of the next.
        rows = self._places(lists.at[:: len(labels)])[self._wanted] * len(labels)
        return {
            label: {name: column[rows + i] for name, column in columns.items()}
            for i, label in enumerate(labels)
        }

    def _looked_up(self, findings: Findings, labels: list[object]) -> Lists:
        table, wanted = self.table, self._wanted
        if table.levels is not None:
            wanted = np.unique(table.levels.feature_indices[wanted])
        named = names_at(table.names, wanted) if table.kind == "text" else wanted
        listing = replace(findings.listing, classes=labels, details=True)
        task = pipeline.evidence(findings.counted, findings.request)
        return in_every_class(task, listing, named.tolist())

    def _counted(self, lists: Lists, labels: list[object]) -> dict[str, Array]:
        """Return the counts of a lookup's rows, what they are out of, and their effect sizes."""
        found, n = lists.columns, len(labels)
        columns = {name: found[name] for name in ("in_class", "outside")}
        places = np.arange(len(lists.at)) % n
        size, rest = np.array([lists.margins[label] for label in labels])[places].T
        if (levels := self.table.levels) is not None:  # rows without a value may be left out
            tables = levels.feature_indices[lists.at].astype(np.int64) * n + places
            size, rest = (np.bincount(tables, each)[tables] for each in columns.values())
        # A half added to a zero count can turn the ratio round, and so can covariates or sums.
        ratio = found["log_ratio"]
        is_against = np.where(lists.absent, ratio > 0, ratio < 0)
        is_against |= (found["in_class"] == 0) & (ratio >= 0)
        is_against |= (found["outside"] == 0) & (ratio <= 0)
        ratio = np.where(is_against, np.nan, ratio)
        columns |= {"size": size, "rest": rest, "log_ratio": ratio}
        columns["margin"] = ratio - found["log_ratio_low"]
        if self.reads in (Counted.SUMS, Counted.DOC_AND_TERM_FREQ):
            columns |= self._sums(lists.at[::n], labels)
        return columns

    def _may_blank(self, findings: Findings) -> bool:
        """Return whether a count of 0 tells the script all else, and is in no list."""
        listing = findings.listing
        is_plain = listing.direction == "present" and listing.against is None
        return is_plain and not (self.table.levels or findings.request.tests_rows)

    def _sums(self, columns: Array, labels: list[object]) -> dict[str, Array]:
        crosstab = Crosstab.of(self.table, Counted.SUMS)

        def of(label: object) -> Floats:
            cells = crosstab.cells_of(self.classes[label])
            sums = np.bincount(crosstab.features[cells], crosstab.values[cells], len(totals))
            return np.asarray(sums[columns], np.float64)

        totals, rival = crosstab.totals, self.by_class and self.by_class.listing.against
        inside = np.column_stack([of(label) for label in labels])
        outside = (
            totals[columns, None] - inside if rival is None else of(rival)[:, None] + 0 * inside
        )
        return {"in_sum": inside.ravel(), "out_sum": np.maximum(outside, 0).ravel()}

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
        rows = float(self.table.sizes[c])
        size = float(self.crosstab.sizes[c]) if self.crosstab else rows
        plain: Plain = {"name": printable(label), "rows": rows, "size": size}
        if label not in self._results:
            return plain
        numbers, firsts = self._results[label]
        firsts, columns = firsts[firsts < len(self.columns)], self._scored[label]
        results = {
            name: short(_as_shown(name, column[firsts].astype(np.float64)))
            for name, column in columns.items()
            if name not in ("merit", "absent_alone")
        }
        return plain | {"resultOf": numbers[: len(self.columns)].tolist(), "results": results}


def _blanked(columns: dict[str, Array]) -> dict[str, Array]:
    """Give one blank result to the terms that a class lacks, and that chance would not give it.

    Their scores tell nothing, and with many classes they would fill the page.
    """
    size, rest = columns["size"], columns["rest"]
    is_idle = (columns["in_class"] == 0) & (columns["outside"] * size < size + rest)
    blanked = {*_SCORES, "merit", "outside", "out_sum", "log_ratio", "margin"} & set(columns)
    return {name: np.where(is_idle, np.nan, columns[name]) for name in blanked}


def _as_shown(name: str, values: Floats) -> Floats:
    """Round a column as the page shows it. Further digits would double the size of the file."""
    if name in ("score", "alone"):
        return np.array([float(number(value).replace(",", "")) for value in values.tolist()])
    if name in ("log10_p", "log10_q"):  # two figures of p itself
        with np.errstate(invalid="ignore"):
            mantissa = (10 ** (values - np.floor(values))).round(1)
        return (np.floor(values) + np.log10(mantissa)).round(3)
    return values.round(2) if name in ("log_ratio", "margin") else values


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
