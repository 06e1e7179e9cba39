"""``combine="trend"``: each feature against a label that is a number, a date or ordered."""

from functools import cache

import numpy as np

from chisift.arrays import Array, Floats, ranks_of
from chisift.counting.matrices import MatrixBlock
from chisift.counting.units import Units
from chisift.data.classes import EncodedLabels, design
from chisift.data.columns.ordered_labels import one_label_needed, places_of
from chisift.errors import Message, UsageError
from chisift.stats.measures.logistic import within_strata as orthonormal
from chisift.stats.measures.one_class import SLOPE
from chisift.stats.measures.pvalues import too_few, why_no_pvalues
from chisift.stats.measures.trend.columns import Columns, Features
from chisift.stats.measures.trend.matrices import of_rows, of_table
from chisift.stats.ranking import Ranking, Test
from chisift.stats.significance.intervals import difference
from chisift.stats.significance.trend.groups import between_groups
from chisift.stats.significance.trend.rows import given_measurements, within_strata
from chisift.stats.significance.trend.sample import Sample, Trend
from chisift.stats.task import Task

#: A sum of squares of the scaled label that is only rounding error.
_NO_SPREAD = 1e-20
_FIXES_THE_LABEL = Message(
    "{given} alone gives the label, so no feature can add to it. If it names a speaker, a patient "
    "or another source of several rows, pass it as {groups}; otherwise leave it out."
)


def trend_ranking(task: Task) -> Ranking:
    """Test every feature, and say which way it goes."""
    table, method = task.by_unit, task.method
    if table.multilabel:
        raise one_label_needed()
    columns = None if table.levels is None else Columns(task, table.levels)
    sample, groups, span = _sample(task, columns)
    found = _test(task, sample, groups)
    if method.conditional and sample.label.any() and not (found.squares > _NO_SPREAD).any():
        raise UsageError(_FIXES_THE_LABEL)
    each_alone = Features(found.statistic, 1, found.log10_p, np.arange(len(found.excess)))
    score, df, log10_p, lead = columns.by_feature(found) if columns else each_alone
    signs = np.sign(found.excess * (found.statistic > 0))[lead].astype(np.int64)
    effects = {"direction": np.array([None, "rises", "falls"], object)[signs]}
    effects |= columns.levels_among(lead) if columns else {}
    slopes = difference(found.excess, found.squares * span, found.variance, found.df)
    effects |= {name: each[lead] for name, each in zip(SLOPE, slopes, strict=True)}
    if why_no_pvalues(task):
        effects |= dict.fromkeys(SLOPE[1:], np.full(len(lead), np.nan))
    tested, least = found.variance[lead] > 0, found.least_log10_p
    expected, is_by_p = np.full(len(score), np.inf), method.is_adjusted or bool(columns)
    test = Test(df, expected, 1, lambda: np.maximum(log10_p(), least), is_by_p, least)
    notes = [*too_few(task, least, int(tested.sum())), *_note_of_order(task)]
    describe = columns.describe if columns else None
    return Ranking(score, test, tested=tested, notes=notes, effects=effects, describe=describe)


def _note_of_order(task: Task) -> list[str]:
    """Say which way a label of two names goes."""
    classes = task.by_unit.classes if task.rows is None else task.rows.labels.classes
    if len(classes) != 2 or classes.dtype.kind in "biufM":
        return []
    first, last = classes[np.argsort(_places(task, classes))].tolist()
    return [Message("The label goes from {first!r} to {last!r}.", first=first, last=last)]


def _test(task: Task, sample: Sample, groups: Array | None) -> Trend:
    method, is_sampled, scale = task.method, task.has_sampling_weights, 1.0
    if is_sampled:  # whose scale means nothing
        n_counted, _ = task.by_unit.observed_rows
        n_rows = np.count_nonzero(sample.sizes) if task.needs_model else n_counted
        sample = sample.weighted(scale := n_rows / sample.sizes.sum())
    if groups is not None:
        return between_groups(sample, groups)
    plain = cache(lambda: within_strata(sample, method.conditional))
    if task.needs_model:
        terms = design(task.data.given, len(sample.label))
        weights = sample.sizes if sample.tokens is None else sample.tokens
        # Nearly collinear terms need a second pass, or their rounding would count as variance.
        basis = orthonormal(terms, orthonormal(terms, terms.measurements, weights), weights)
        found = given_measurements(sample, terms, basis, is_sampled)
    else:
        found = plain()
    return found if method.conditional else found._replace(statistic=plain().statistic / scale)


def _sample(task: Task, columns: Columns | None) -> tuple[Sample, Array | None, float]:
    """Return what is tested, with the label scaled from 0 to 1; each unit's group; and the span."""
    table = task.by_unit
    if not (task.reads_rows_for_trend and isinstance(task.data.blocks[0], MatrixBlock)):
        known: Units | EncodedLabels = table.units
        label, sizes = _places(task, table.classes)[table.units.classes], table.sizes
        fields = columns.fields if columns else of_table(task)
    else:
        known = labels = task.data.labels
        sizes = np.ones(labels.n_rows) if labels.weights is None else labels.weights
        label, fields = _places(task, labels.classes)[labels.codes], of_rows(task, sizes)
    # Halving first keeps the differences of huge values finite.
    label = (label / 2 - label[sizes > 0].min() / 2) * (sizes > 0)
    half = float(label.max()) or 1.0
    strata = ranks_of(known.strata.codes) if known.strata else np.zeros(len(label), np.int64)
    if not task.method.conditional:
        strata[:] = 0
    sample = Sample(label / half, sizes, strata, n_threads=task.method.n_threads, **fields)
    return sample, known.groups.codes if known.groups and task.method.grouped else None, 2 * half


def _places(task: Task, classes: Array) -> Floats:
    return places_of(classes, task.method.notation(task.by_unit.settings))
