"""What a measure is handed: a table that is ready to score, and the method to score it by."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral

import numpy as np

from chisift.arrays import Flags
from chisift.counting.assumptions import FREQUENCIES, NOTES, may_be_measurement
from chisift.counting.cells import Plane
from chisift.counting.dataset import Dataset
from chisift.counting.table import CountTable, TermTable, names_at
from chisift.errors import Message, UsageError
from chisift.options import MDL
from chisift.scoring.crosstab import Crosstab
from chisift.scoring.method import Method
from chisift.scoring.ranking import Ranking
from chisift.scoring.registry import Counted, Measure
from chisift.significance.permutation import count_tests

#: How many features `cover` and `forward` choose unless a rule says.
CHOSEN = 1000
#: The fewest levels or bins of a column that may name the rows' sources.
_MANY_LEVELS = 10
_LAST = "Columns that do no better than chance would with their levels come last."
_TEXTBOOK = Message("{exact:False} gives the textbook values, which are too small.")


@dataclass(frozen=True)
class Task:
    """``rows`` are there if the method needs them."""

    #: The table with its strata and groups, if it has any.
    by_unit: CountTable
    method: Method
    rows: Dataset | None = None
    #: How many features are chosen one at a time, and how many anyone will look at; by default all.
    k: int = CHOSEN
    n_ranked: int | None = None

    #: Whether `table` has cells for its implied levels too, as lists need.
    is_full: bool = False

    @cached_property
    def table(self) -> CountTable:
        """The table by class."""
        return self.by_unit.by_class().in_full() if self.is_full else self.by_unit.by_class()

    @property
    def measure(self) -> Measure:
        return self.method.measure

    @property
    def memory_limit(self) -> int | str | None:
        return self.method.memory_limit

    @property
    def data(self) -> Dataset:
        assert self.rows is not None, "the measure or the combiner must declare that it needs them"
        return self.rows

    @cached_property
    def crosstab(self) -> Crosstab:
        """The quantity that the measure reads."""
        return Crosstab.of(
            self.table, self.measure.counts, self.method.yates, self.method.n_threads
        )

    @property
    def missing(self) -> str:
        """The rule for missing categories: the method's, or what the table was counted with."""
        return self.method.missing or str(self.table.settings.get("missing", "level"))

    @property
    def n_tests(self) -> int:
        """How many tests the best class is chosen from."""
        return count_tests(int(np.count_nonzero(self.table.class_sizes)), self.table.multilabel)

    @property
    def has_sampling_weights(self) -> bool:
        return self.by_unit.has_sampling_weights

    @cached_property
    def eligible(self) -> Flags | None:
        """Which features may be ranked, as they pass ``min_df`` and ``max_df``; ``None`` if all."""
        table, method = self.table, self.method
        low = table.settings.get("min_df") if method.min_df is None else method.min_df
        high = table.settings.get("max_df") if method.max_df is None else method.max_df
        if low is None and high is None and not table.excluded:
            return None
        passing = np.ones(table.n_features, np.bool_)
        passing[list(table.excluded)] = False
        if low is None and high is None:
            return passing
        if table.levels is not None or method.is_trend:
            raise UsageError(
                "{min_df} and {max_df} have no meaning for {it!r}. Leave them out.", it=method.name
            )

        def rows(limit: float) -> float:
            return limit if isinstance(limit, Integral) else limit * table.weight

        doc_freq = Crosstab.of(table, Counted.DOC_FREQ).totals
        passing &= doc_freq >= rows(low or 0) * (1 - 1e-14)
        passing &= doc_freq <= (np.inf if high is None else rows(high)) * (1 + 1e-14)
        if isinstance(table, TermTable) and not passing.any():
            raise UsageError("After pruning, no terms remain. Lower {min_df} or raise {max_df}.")
        return passing

    @cached_property
    def why_no_pvalues(self) -> str | None:
        """Why no valid p-value can be had, if that is so and one was asked for."""
        table, method, reason = self.table, self.method, None
        of_sums = self.measure.counts in (Counted.SUMS, Counted.TOKENS)
        if not (method.exact and self.measure.is_test):
            return None
        if table.settings.get("bins") == MDL and method.categorical:
            reason = "{bins:mdl} fits the bins to the labels; give {bins} a number"
        elif of_sums and 1 < table.n_rows == len(table.classes) and not table.multilabel:
            reason = "each class is one document; split them into several, as {lines:True} does"
        elif not self.has_sampling_weights:
            if of_sums and not method.grouped and not self._has_moments:
                reason = "these counts lack the features' variances; count the rows again"
        elif table.multilabel or method.grouped:
            reason = "sampling weights need one label a row, and no {groups}; give whole weights"
        elif of_sums or method.conditional or (method.is_trend and table.levels is None):
            if self.rows is None:
                reason = "with sampling weights this test needs the rows; score them all at once"
        elif Plane.WEIGHTS_2 not in table.cells.planes:
            reason = "the weights are not whole; count every batch with {weight_type:sampling}"
        if reason is None:
            return None
        return Message.of(["There are no p-values, since ", Message(reason), ". ", _TEXTBOOK])

    @property
    def _has_moments(self) -> bool:
        later = self.table.second_pass
        return later is not None and (
            later.has_lengths or self.measure.counts is not Counted.TOKENS
        )

    @property
    def notes(self) -> list[str]:
        """What a reader of any result of this task must be told."""
        table = self.table
        unranked = {j: why for j, why in table.excluded.items() if why}
        names = names_at(table.names, np.array(list(unranked), np.int64)).tolist()
        pairs = zip(names, unranked.values(), strict=True)
        notes = [
            Message("Not ranked: {name!r}, since {why}.", name=name, why=why) for name, why in pairs
        ]
        return [
            *notes,
            *(table.levels.notes if table.levels else ()),
            *self._notes_of_identifiers(),
            *filter(None, [self.why_no_pvalues]),
            *self._notes_of_assumptions(),
        ]

    def _notes_of_assumptions(self) -> list[str]:
        """Say which reading was taken where no value could settle it, and name the other."""
        table = self.table
        taken = (
            table.assumptions - {FREQUENCIES} if self.has_sampling_weights else table.assumptions
        )
        notes: list[str] = [note for name, note in NOTES.items() if name in taken]
        if self.measure.needs_labels and may_be_measurement(table):
            template = (
                "Each of the label's {n:,} numbers was taken for a class. If it is a measurement, "
                "cut it into a few classes with {label_bins}."
            )
            notes.append(Message(template, n=len(table.classes)))
        return notes

    def _notes_of_identifiers(self) -> list[str]:
        """Point to ``groups`` for a column that is named like an identifier, and yet is ranked."""
        table, levels = self.table, self.table.levels
        if levels is None or table.names is None or self.method.grouped:
            return []
        from chisift.columns.unranked import has_identifier_name

        has_codes = levels.types.may_be_codes | ~levels.types.is_measured
        at = np.flatnonzero(has_codes & (np.diff(levels.starts) >= _MANY_LEVELS))
        template = (
            "{name!r} looks like an identifier; if its rows are related, name it in {groups}."
        )
        return [
            Message(template, name=name)
            for j, name in zip(at.tolist(), table.names.to_list(at), strict=True)
            if j not in table.excluded and has_identifier_name(name)
        ]

    def ranking(self) -> Ranking:
        """Score every feature."""
        table, measure, eligible = self.table, self.measure, self.eligible
        combiner = self.method.combiner_for(table)
        found = combiner.function(self) if combiner else Ranking(measure.formula(self))
        test = found.test if measure.is_test else None
        why = self.why_no_pvalues if test else None
        if test and (why or not self.method.exact):
            test = replace(
                test, exact=None, sets_order=bool(np.ptp(test.df) or np.ptp(test.n_tests))
            )
        notes = [*found.notes, *(note for note in self.notes if why or note != self.why_no_pvalues)]
        if found.merit is not None and found.corrected is not None:
            notes += [_LAST] * bool(((found.merit < 0) & (found.corrected() > 0)).any())
        ranking = replace(
            found,
            score=found.score if eligible is None else np.where(eligible, found.score, 0.0),
            test=test,
            tested=self.crosstab.totals > 0 if found.tested is None else found.tested,
            notes=notes,
            method=measure.name,
            combine=combiner.name if combiner else None,
            k=self.k,
            names=table.names,
            forms=table.forms,
            passing=eligible,
            excluded=table.excluded,
            describe=table.levels.descriptions if table.levels else None,
            why_no_pvalues=why,
        )
        if why is None:
            return ranking
        # The approximation still puts columns with different degrees of freedom on one scale.
        return replace(ranking, test=None, merit=ranking.sort_key if ranking.is_by_p else None)
