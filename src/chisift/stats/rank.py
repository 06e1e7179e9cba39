"""From a task to its ranking, with the notes that a reader needs."""

from dataclasses import replace

import numpy as np

from chisift.arrays import Array, Flags
from chisift.counting.assumptions import FREQUENCIES, NOTES, may_be_measurement
from chisift.counting.table import names_at
from chisift.errors import Message
from chisift.stats.measures.pvalues import why_no_pvalues
from chisift.stats.ranking import Ranking
from chisift.stats.task import Task

#: The fewest levels or bins of a column that may name the rows' sources.
_MANY_LEVELS = 10
_LAST = "Columns that do no better than chance would with their levels come last."


def rank(task: Task) -> Ranking:
    """Score every feature."""
    table, measure, eligible = task.by_unit, task.measure, task.eligible
    combiner = task.method.combiner_for(table)
    found = combiner.function(task) if combiner else Ranking(measure.formula(task))
    test = found.test if measure.is_test else None
    why = why_no_pvalues(task) if test else None
    if test and (why or not task.method.exact):
        test = replace(test, exact=None, sets_order=bool(np.ptp(test.df) or np.ptp(test.n_tests)))
    notes = [*found.notes, *notes_of(task, why)]
    if found.merit is not None and found.corrected is not None:
        notes += [_LAST] * bool(((found.merit < 0) & (found.corrected() > 0)).any())
    ranking = replace(
        found,
        score=found.score if eligible is None else np.where(eligible, found.score, 0.0),
        test=test,
        tested=task.crosstab.totals > 0 if found.tested is None else found.tested,
        notes=notes,
        method=measure.name,
        combine=combiner.name if combiner else None,
        k=task.k,
        names=table.names,
        forms=table.forms,
        passing=eligible,
        excluded=table.excluded,
        describe=found.describe or (table.levels.descriptions if table.levels else None),
        why_no_pvalues=why,
    )
    if why is None:
        return ranking
    # The approximation still puts columns with different degrees of freedom on one scale.
    return replace(ranking, test=None, merit=ranking.sort_key if ranking.is_by_p else None)


def notes_of(
    task: Task, why_no_pvalues: str | None = None, features: Array | None = None
) -> list[str]:
    """What a reader of any result of this task must be told; or of one about some ``features``."""
    table = task.by_unit
    is_shown = np.full(table.n_features + 1, features is None)
    if features is not None:
        is_shown[features] = True
    unranked = {j: why for j, why in table.excluded.items() if why and is_shown[j]}
    names = names_at(table.names, np.array(list(unranked), np.int64)).tolist()
    pairs = zip(names, unranked.values(), strict=True)
    notes = [
        Message("Not ranked: {name!r}, since {why}.", name=name, why=why) for name, why in pairs
    ]
    return [
        *task.notes,
        *notes,
        *_notes_of_spellings(task, is_shown),
        *_notes_of_identifiers(task),
        *filter(None, [why_no_pvalues]),
        *_notes_of_assumptions(task),
    ]


def _notes_of_spellings(task: Task, is_shown: Flags) -> list[str]:
    joined = task.by_unit.levels.joined if task.by_unit.levels else {}
    if not (examples := [example for j, example in joined.items() if is_shown[j]]):
        return []
    template = (
        "Spellings that differ only in case, spacing, a final stop or final zeros were joined, "
        "such as {some}. To keep a column as it is typed, name it in {nominal}."
    )
    return [Message(template, some="; ".join(examples[:3]))]


def _notes_of_assumptions(task: Task) -> list[str]:
    """Say which reading was taken where no value could settle it, and name the other."""
    table = task.by_unit
    taken = table.assumptions - {FREQUENCIES} if task.has_sampling_weights else table.assumptions
    notes: list[str] = [note for name, note in NOTES.items() if name in taken]
    if task.rows and task.rows.given and task.rows.given.note:
        notes.append(task.rows.given.note)
    if task.method.needs_classes and may_be_measurement(table):
        template = (
            "Each of the label's {n:,} numbers was taken for a class. If it is a measurement, "
            "test for a steady rise or fall with {combine:trend}, or cut it into a few classes "
            "with {label_bins}."
        )
        notes.append(Message(template, n=len(table.classes)))
    return notes


def _notes_of_identifiers(task: Task) -> list[str]:
    """Point to ``groups`` for a column that is named like an identifier, and yet is ranked."""
    table, levels = task.by_unit, task.by_unit.levels
    if levels is None or table.names is None or task.method.grouped:
        return []
    from chisift.data.columns.unranked import has_identifier_name

    has_codes = levels.types.may_be_codes | ~levels.types.is_measured
    at = np.flatnonzero(has_codes & (np.diff(levels.starts) >= _MANY_LEVELS))
    template = "{name!r} looks like an identifier; if its rows are related, name it in {groups}."
    return [
        Message(template, name=name)
        for j, name in zip(at.tolist(), table.names.to_list(at), strict=True)
        if j not in table.excluded and has_identifier_name(name)
    ]
