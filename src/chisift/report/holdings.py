"""The counts and scores that a ranking's page holds for its script, within a budget."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Floats, Plain
from chisift.counting.table import Table, names_at
from chisift.display import printable, records
from chisift.listing.lists import Lists, column_names
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.registry import MEASURES, Counted
from chisift.scoring.task import Task

#: About how many bytes of the page the counts may take, and what each of its parts costs there.
_BUDGET, _A_NAME, _A_BYTE_OF_IT, _A_COUNT, _A_FRACTION = 1_300_000, 2.5, 0.5, 1.2, 5.5


@dataclass(frozen=True)
class Holdings:
    """The ``needed`` columns of a table and, as far as there is room, its commonest others."""

    evidence: Task
    lists: Lists | None
    needed: Array

    @property
    def table(self) -> Table:
        return self.evidence.table

    @cached_property
    def reads(self) -> Counted:
        """What the lists were scored from."""
        return (MEASURES[self.lists.method] if self.lists else self.evidence.measure).counts

    @cached_property
    def crosstab(self) -> Crosstab | None:
        """What rates are worked out from, as in the lists; ``None`` if nothing was counted."""
        if self.reads is Counted.VALUES:
            return None
        by_token = self.reads is Counted.TOKENS or self.table.cells.doc_freq is None
        return Crosstab.of(self.table, Counted.TOKENS if by_token else Counted.DOC_FREQ)

    @cached_property
    def sums(self) -> Crosstab | None:
        """The sums of the values, if the measure reads them."""
        is_read = self.reads in (Counted.SUMS, Counted.DOC_AND_TERM_FREQ)
        return Crosstab.of(self.table, Counted.SUMS) if is_read else None

    @cached_property
    def classes(self) -> dict[object, int]:
        """Each class's number in the table, in the page's order: those that have lists first."""
        labels = self.table.classes.tolist() if self.table.labelled else []
        numbers = {label: c for c, label in enumerate(labels)}
        return {label: numbers[label] for label in [*self._listed, *labels]}

    @cached_property
    def candidates(self) -> Array:
        """The columns that occur, and that pass the limits on frequency."""
        occurs = (
            np.ones(self.table.n_columns, bool)
            if self.crosstab is None
            else self.crosstab.totals > 0
        )
        eligible = self.evidence.eligible
        return np.flatnonzero(occurs if eligible is None else occurs & eligible)

    @cached_property
    def columns(self) -> Array:
        """The columns that are held, in the table's order. A term is a position among them."""
        table, crosstab, commonest = self.table, self.crosstab, self.candidates
        if crosstab is None:
            return np.unique(self.needed)
        has_names = table.names is not None and table.levels is None
        lengths = table.names.lengths if table.names and has_names else np.full(table.n_columns, 20)
        cost = _A_NAME + _A_BYTE_OF_IT * lengths
        for each in filter(None, [crosstab, self.sums]):
            price = _A_FRACTION if (each.values % 1).any() else _A_COUNT
            cost = cost + price * (1 + np.bincount(each.features, minlength=table.n_columns))
        commonest = commonest[np.argsort(-crosstab.totals[commonest], kind="stable")]
        return np.union1d(commonest[np.cumsum(cost[commonest]) <= _BUDGET], self.needed)

    def terms(self, columns: Array) -> list[int]:
        """Return where some of the held columns stand."""
        terms: list[int] = np.searchsorted(self.columns, columns).tolist()
        return terms

    def as_plain(self) -> Plain:
        """Return what ``counts.js`` reads."""
        table, crosstab, held = self.table, self.crosstab, self.columns
        data = {
            "names": list(map(printable, column_names(table, held).tolist())),
            "unit": crosstab and ("token" if crosstab.counts is Counted.TOKENS else "row"),
            "size": crosstab.n if crosstab else table.weight,
            "rows": table.weight,
            "counts": short(crosstab.totals[held]) if crosstab else [],
            "sums": self.sums and short(self.sums.totals[held]),
            "readsSums": self.reads is Counted.SUMS,
            "classes": [self._class(label, c) for label, c in self.classes.items()],
        }
        if (levels := table.levels) is None:
            return data
        feature_indices, places = np.unique(levels.feature_indices[held], return_inverse=True)
        sizes = np.bincount(levels.feature_indices[self.candidates], minlength=table.n_features)[
            feature_indices
        ]
        names = map(printable, names_at(table.names, feature_indices).tolist())
        values = levels.values.take(held).to_pylist()
        readings = np.array(levels.readings, object)[feature_indices]
        holes = np.flatnonzero(levels.is_missing[held] & (self.evidence.missing != "level"))
        return data | {
            "columns": records(
                {"name": np.array(list(names), object), "levels": sizes, "reading": readings}
            ),
            "owners": places.tolist(),
            "holes": {str(places[term]): term for term in holes.tolist()},
            "levels": ["(missing)" if value is None else printable(value) for value in values],
        }

    @property
    def _listed(self) -> list[object]:
        return list(self.lists.margins) if self.lists else []

    @cached_property
    def _term_of(self) -> Array:
        terms = np.full(self.table.n_columns, -1)
        terms[self.columns] = np.arange(len(self.columns))
        return terms

    @cached_property
    def _runs(self) -> dict[object, slice]:
        """Where each class's rows stand in the lists."""
        starts = np.flatnonzero(self.lists.columns["rank"] == 1).tolist() if self.lists else []
        if not (self.lists and starts):
            return {}
        labels, stops = self.lists.columns["class"][starts], [*starts[1:], len(self.lists.at)]
        return dict(zip(labels.tolist(), map(slice, starts, stops), strict=True))

    def _class(self, label: object, c: int) -> Plain:
        crosstab, rows = self.crosstab, float(self.table.sizes[c])
        plain: Plain = {
            "name": printable(label),
            "shown": self.lists is not None and label in self.lists.margins,
            "rows": rows,
            "size": float(crosstab.sizes[c]) if crosstab else rows,
            "scored": self._scored(self._runs.get(label, slice(0))),
            "terms": [],
        }
        if crosstab is None:
            return plain
        cells = crosstab.cells_of(c)
        terms = self._term_of[crosstab.features[cells]]
        kept = np.flatnonzero((terms >= 0) & (crosstab.values[cells] > 0))
        kept = kept[np.argsort(terms[kept])]
        return plain | {
            "terms": np.diff(terms[kept], prepend=0).tolist(),  # steps pack better
            "counts": short(crosstab.values[cells][kept]),
            "sums": self.sums and short(self.sums.values[cells][kept]),
        }

    def _scored(self, rows: slice) -> Plain:
        numbers = ("score", "log10_p", "log10_q", "alone")
        none: Plain = {name: [] for name in ("term", "rough", "absent", *numbers)}
        if (lists := self.lists) is None:
            return none
        found = {
            name: short(lists.columns[name][rows]) for name in numbers if name in lists.columns
        }
        return (
            none
            | found
            | {
                "term": self.terms(lists.at[rows]),
                "rough": lists.rough[rows].astype(int).tolist(),
                "absent": lists.absent[rows].astype(int).tolist(),
            }
        )


def short(values: Floats) -> list[float | None]:
    """Return numbers for JSON: whole ones as they are, others to seven figures, and no NaN.

    >>> short(np.array([2.0, 123456789])), short(np.array([1 / 3, np.nan]))
    ([2, 123456789], [0.3333333, None])
    """
    if np.isfinite(values).all() and not (values % 1).any() and (np.abs(values) < 2**53).all():
        return list(values.astype(np.int64).tolist())
    pairs = zip(values.tolist(), np.isfinite(values).tolist(), strict=True)
    return [float(f"{value:.7g}") if is_finite else None for value, is_finite in pairs]
