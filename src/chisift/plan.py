"""What a call will do: every default, and every refusal that needs no counts.

A front end hands `Plan.of` its options, its rows and its purpose. Whatever reads or counts those
rows, here or on a cluster, then asks the plan and decides nothing itself.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from chisift.counting.assumptions import ANNOTATED, COUNTS, reading_of
from chisift.counting.cells import VALUE_POWERS, WEIGHT_POWERS, Plane, Planes
from chisift.counting.counts import ClassCounts
from chisift.counting.table import TermTable, has_one_row_a_class
from chisift.counting.units import Units
from chisift.data.annotated import AnnotatedRows
from chisift.data.classes import EncodedLabels
from chisift.data.columns.options import ColumnOptions, listed_columns
from chisift.data.frames import is_a, is_dask, is_frame, is_sparse, is_sparse_frame
from chisift.data.matrices import as_container, is_backed
from chisift.data.rows import Rows
from chisift.data.streams import is_stream
from chisift.errors import Option, UsageError
from chisift.options import MDL, Columns, Options, picked
from chisift.selection.rules import SelectionRule
from chisift.stats.measures.pvalues import procedure
from chisift.stats.method import Method
from chisift.text.analyzer import Analyzer
from chisift.text.families import check_families

#: What the features are: counts, terms, or the levels of a table's columns.
Kind: TypeAlias = Literal["matrix", "text", "categories"]

#: The method for each kind of data.
METHODS = {"matrix": "chi2", "text": "chi2_docs", "categories": "chi2_categorical"}
#: What terms are chosen by, unless a rule needs their scores or p-values.
FOR_CHOOSING_TERMS = ("info_gain", "cover")
#: How many terms are kept, and how many indicators of a table, unless a rule says otherwise.
_TERMS_KEPT, _INDICATORS_KEPT = 1000, 200
#: The most cells of a table whose distinct values a selector keeps, for `partial_fit` to add to.
_KEPT_CELLS = 1 << 20
#: The most values of a label for which a trend in a matrix's values is tested from a table.
_MANY_VALUES = 256


class Purpose(Enum):
    """What the counts are for."""

    CHI2 = "scikit-learn's statistic, with every column taken as it is"
    SCORE = "a score for each feature"
    SHOW = "scores, beside the number of rows that have each feature"
    COUNT = "counts that any method may score later"
    SELECT = "choosing features"
    TRANSFORM = "choosing features, and giving them for the same rows"
    PARTIAL_FIT = "choosing features, by one batch and the counts of those before it"
    INDICATORS = "choosing among a table's levels, thresholds and terms"
    ROWS = "the encoded rows themselves, as the search for pairs reads them"
    COMPARE = "scoring the same rows by several methods"


_CHOOSING = (Purpose.SELECT, Purpose.TRANSFORM, Purpose.PARTIAL_FIT, Purpose.INDICATORS)
#: These read the encoded rows whatever the method, and take free text wherever they find it.
_OF_ROWS = (Purpose.INDICATORS, Purpose.ROWS, Purpose.COMPARE)


@dataclass(frozen=True)
class Plan:
    """How rows are read, what is counted of them, and how the counts are scored."""

    purpose: Purpose
    kind: Kind
    method: Method
    columns: ColumnOptions = field(default_factory=ColumnOptions)
    analyzer: Analyzer = field(default_factory=Analyzer)
    rule: SelectionRule = field(default_factory=SelectionRule)
    #: A table's columns of free text. ``None`` has them found.
    text: Columns = ()
    label_bins: int | None = None
    pairs: bool = False
    #: The keys of `assumptions.NOTES` that ``kind`` rests on.
    assumptions: frozenset[str] = frozenset()
    #: Whether the user named no method.
    is_default: bool = False
    #: Whether ``text`` is only a first guess, which the counts of all the rows will test.
    is_text_guessed: bool = False
    #: Whether the rows come in parts, whose counts are added.
    is_in_parts: bool = False

    @classmethod
    def of(cls, options: Options, rows: Rows, purpose: Purpose, kind: Kind | None = None) -> Plan:
        """Plan a call, or raise if its options make no sense. ``kind`` overrules `kind_of`."""
        method = asked_for(options, rows.given is not None, rows.groups is not None)
        columns, assumption = picked(ColumnOptions, vars(options)), None
        may_be_values = method.is_trend and method.name is None and kind in (None, "matrix")
        if may_be_values and _holds_values(rows.X, options):
            method, kind = replace(method, name="chi2_trend"), "matrix"
        elif kind is None and isinstance(rows, AnnotatedRows):
            kind = _kind_asked_for(options) or "matrix"
        elif kind is None:
            kind, assumption = kind_of(rows.X, options)
        if kind == "matrix" and isinstance(rows, AnnotatedRows):
            assumption = ANNOTATED
        rule = picked(SelectionRule, vars(options)) if purpose in _CHOOSING else SelectionRule()
        if purpose is Purpose.INDICATORS:
            method = _for_indicators(method, rule)
            rule = replace(rule, default_k=_INDICATORS_KEPT)
        elif purpose is Purpose.ROWS:
            method = replace(method, name=METHODS["text"])
        else:
            if kind == "text" and purpose in _CHOOSING:
                method = _for_choosing_terms(method, rule, purpose is not Purpose.PARTIAL_FIT)
                rule = replace(rule, default_k=_TERMS_KEPT)
            method = with_default(method, kind)
            method.check_kind(kind)
        if purpose is not Purpose.COUNT:
            method.require_labels(rows.y is not None)
        if purpose is Purpose.PARTIAL_FIT:
            method.refuse_without_rows("partial_fit")
        if method.is_trend:
            _check_trend(options, purpose)
        analyzer = picked(Analyzer, vars(options))
        if method.families and kind == "text":
            check_families(analyzer)
        is_open = purpose in _OF_ROWS or (options.method is None and options.categorical is None)
        text = () if options.text is None and not is_open else options.text
        return cls(
            *(purpose, kind, method, columns, analyzer, rule, text),
            label_bins=options.label_bins,
            pairs=options.pairs,
            assumptions=frozenset(filter(None, [assumption])),
            is_default=options.method is None,
        )

    @classmethod
    def of_counts(cls, options: Options, counts: ClassCounts, where: str, by_class: bool) -> Plan:
        """Plan the scoring of counts that are at hand. A message calls them ``where``."""
        kind = cast(Kind, counts.table.kind)
        method = asked_for(options, counts.has_covariates, counts.has_groups)
        if method.missing is not None and kind != "categories":
            raise UsageError(
                "{missing} has no meaning for counts of {kind}. Leave it out.", kind=kind
            )
        is_listed = by_class or (kind == "text" and not method.is_trend)
        method = for_lists(counts, method) if is_listed else with_default(method, kind)
        method.check_kind(kind)
        if counts.data is None:
            method.refuse_without_rows(where)
        return cls(Purpose.SHOW, kind, method)

    @classmethod
    def of_chi2(cls, rows: Rows, n_threads: int | None) -> Plan:
        """Plan scikit-learn's statistic, which has no choices. So a short call need make none."""
        _CHI2.method.require_labels(rows.y is not None)
        return _CHI2 if n_threads is None else _CHI2.with_method(n_threads=n_threads)

    def planes(self, labels: EncodedLabels, weight_type: str | None) -> Planes:
        """Return the sums that are counted of some rows, given what their weights are."""
        method, purpose = self.method, self.purpose
        if self._sums_rows_later(labels):
            return frozenset()
        planes = {*method.planes, *procedure(method, is_sampled=False).planes}
        if purpose is Purpose.COUNT or (purpose is Purpose.COMPARE and not method.reads_values):
            planes = {Plane.PRESENCE, Plane.SUMS, Plane.MOMENTS, Plane.LENGTHS}
            planes |= {*VALUE_POWERS} if method.is_adjusted else set()
            planes |= {Plane.BY_LENGTH} if labels.strata and not method.grouped else set()
        elif purpose in (Purpose.INDICATORS, Purpose.ROWS) or self.kind == "categories":
            planes = {Plane.PRESENCE}
        elif method.reads_values and self.kind == "text":  # its vocabulary is the terms that occur
            planes = {Plane.PRESENCE, Plane.MOMENTS, *VALUE_POWERS}
        elif method.reads_values and self._chooses_by_a_model(labels):
            planes = set()
        elif purpose is Purpose.SHOW and not method.reads_values:
            planes.add(Plane.PRESENCE)
        if (
            Plane.SUMS in planes
            and method.grouped
            and not (self._is_added or method.is_trend or _spans_classes(labels))
        ):
            planes -= {*VALUE_POWERS}  # since only the groups' means are compared
        if self._may_be_sampled(labels.weights is not None, weight_type):
            planes |= {*WEIGHT_POWERS} - {Plane.PRESENCE}
        elif self.kind != "matrix":
            planes.add(Plane.ROWS)  # a report names a value only if several rows have it
        return frozenset(planes)

    def _sums_rows_later(self, labels: EncodedLabels) -> bool:
        """Whether a trend's label has so many values that their table would outweigh the matrix."""
        method, has_rows = self.method, not self._is_added and self.kind == "matrix"
        is_fine = len(labels.classes) > _MANY_VALUES
        return method.is_trend and has_rows and is_fine and self.purpose not in _OF_ROWS

    def _chooses_by_a_model(self, labels: EncodedLabels) -> bool:
        """Whether a covariate is a measurement, and nothing will be read after the call."""
        is_measured = self.method.conditional and labels.strata is None
        return is_measured and self.purpose is Purpose.SELECT and not self.method.reads_rows

    @property
    def _is_added(self) -> bool:
        return self.is_in_parts or self.purpose is Purpose.COUNT

    def _may_be_sampled(self, has_weights: bool, weight_type: str | None) -> bool:
        """Whole weights are sampling weights after all, if they are added to some that are not."""
        return weight_type == "sampling" or (has_weights and not weight_type and self._is_added)

    def keeps_rows(self, has_weights: bool, weight_type: str | None) -> bool:
        """Return whether the encoded rows are kept beside the counts, to be read again."""
        method, purpose = self.method, self.purpose
        if purpose is Purpose.PARTIAL_FIT or (self.is_in_parts and self.kind != "text"):
            return False
        if purpose is Purpose.COUNT:  # which keeps them only if the very scores rest on them
            return self._is_modelled(weight_type)
        if purpose in (*_OF_ROWS, Purpose.TRANSFORM) or method.reads_rows:
            return True
        return procedure(method, self._may_be_sampled(has_weights, weight_type)).reads_rows

    def check_part(self, weight_type: str | None) -> None:
        """Raise if a batch has weights that only all the rows together can be scored under."""
        if self.is_in_parts and self._is_modelled(weight_type) and not self.method.reads_rows:
            raise UsageError(
                "Under sampling weights, {given} needs all the rows at once. Give whole weights, "
                "or all the rows together."
            )

    def _is_modelled(self, weight_type: str | None) -> bool:
        return (
            self.method.conditional and procedure(self.method, weight_type == "sampling").reads_rows
        )

    def keeps_values(self, shape: tuple[int, ...]) -> bool:
        """Return whether a table's distinct values are kept, so that its counts add.

        Otherwise its tall measurements are cut into bins at once, which is several times as fast.
        """
        if self.is_in_parts or self.method.is_trend or self.purpose in (Purpose.COUNT, *_OF_ROWS):
            return True
        return self.purpose is Purpose.SELECT and math.prod(shape) <= _KEPT_CELLS

    def needs_all_rows(self, has_weights: bool, has_measurements: bool) -> bool:
        """Return whether rows that come in batches must be gathered before they are counted."""
        method = self.method
        if self.label_bins is not None or has_measurements:
            return True
        if method.is_trend and (has_weights or self.kind != "text"):
            return True  # a table's label may have as many values as rows, which add slowly
        if method.conditional and (method.reads_rows or has_weights):
            return True
        if self.kind == "text":
            return method.is_adjusted and (has_weights or self.keeps_rows(False, None))
        if method.reads_rows or self.purpose in _OF_ROWS:
            return True
        # Which columns are numbers, and which are identifiers, is known only from all the rows.
        return self.kind == "matrix" and not method.reads_values

    def in_parts(self) -> Plan:
        """Return the plan for batches, files or partitions that are counted one by one."""
        if self.label_bins is not None:
            raise UsageError(
                "{label_bins} needs all the labels at once, which batches and clusters do not "
                "have. Cut them into classes first, at edges of your choice."
            )
        # The counts of each column's values add, and hold all that a trend needs.
        is_by_value = self.method.reads_values and self.kind == "matrix"
        return replace(self, kind="categories" if is_by_value else self.kind, is_in_parts=True)

    def with_method(self, **changes: Any) -> Plan:
        """Return the plan with some fields of its method changed."""
        return replace(self, method=replace(self.method, **changes))


_CHI2 = Plan(Purpose.CHI2, "matrix", Method("chi2", exact=False))


def _check_trend(options: Options, purpose: Purpose) -> None:
    """Refuse the options that need classes, or that make bins which nothing would read."""
    is_binned = options.bins != ColumnOptions.bins
    if options.pairs or (is_binned and (options.bins == MDL or purpose is not Purpose.INDICATORS)):
        idle = Option("pairs", True) if options.pairs else Option("bins", options.bins)
        raise UsageError("{it} has no meaning with {combine:trend}. Leave it out.", it=idle)


def _spans_classes(labels: EncodedLabels) -> bool:
    """Return whether some rows have a group with more than one class."""
    return labels.groups is not None and Units.of(labels, frozenset())[0].has_mixed_groups


def asked_for(options: Options, has_covariates: bool, has_groups: bool) -> Method:
    """Return the method as the options give it, which may be without a name."""
    design = {"conditional": has_covariates, "grouped": has_groups}
    return picked(Method, vars(options), name=options.method, **design)


def with_default(method: Method, kind: str) -> Method:
    """Return a method with a name, which is the default for this kind of data if it had none."""
    if method.name is not None:
        return method
    is_adjusted = method.is_adjusted and not method.is_trend
    needs_documents = kind == "matrix" and (is_adjusted or method.yates)
    return replace(method, name=METHODS["text" if needs_documents else kind])


def for_lists(counts: ClassCounts, method: Method) -> Method:
    """Name the method of lists by class, which for a matrix too go by document frequency."""
    table = counts.table
    has_tokens = table.cells.sums is not None and not (table.multilabel or method.is_adjusted)
    if method.name is None and has_tokens and has_one_text_a_class(counts):
        return replace(method, name="chi2_tokens")
    return with_default(method, "categories" if table.kind == "categories" else "text")


def has_one_text_a_class(counts: ClassCounts) -> bool:
    """Return whether each class is one document, so that document frequencies would all tie."""
    return isinstance(counts.table, TermTable) and has_one_row_a_class(counts.table)


def _for_choosing_terms(method: Method, rule: SelectionRule, has_rows: bool) -> Method:
    """Return the method that serves a classifier best, wherever nothing else is asked for."""
    if method.name or method.combine or method.yates or method.is_adjusted or not rule.by_rank:
        return method
    if method.families:
        return replace(method, name=METHODS["text"], combine="forward")
    name, combine = FOR_CHOOSING_TERMS
    return replace(method, name=name, combine=combine if has_rows else "round_robin")


def _for_indicators(method: Method, rule: SelectionRule) -> Method:
    """Return the method that ranks indicators: ``forward``, wherever nothing else is asked for."""
    if method.name is None:
        is_free = rule.by_rank and not (method.grouped or method.yates)
        combine = method.combine or ("forward" if is_free else None)
        return replace(method, name=METHODS["text"], combine=combine)
    if method.categorical or method.reads_values:
        raise UsageError(
            "{it} ranks whole columns, and these features are levels, thresholds and terms. "
            "Leave it out, or choose columns with Selector.",
            it=Option("method", method.name),
        )
    return method


def kind_of(X: Any, options: Options) -> tuple[Kind, str | None]:
    """Return whether ``X`` is a matrix or a table of categories, and what that assumes.

    A method or an option that serves only one of them decides. Otherwise a frame is a table, and so
    is an array that cannot be counts.
    """
    if (kind := _kind_asked_for(options) or _kind_of_container(X)) is not None:
        return kind, None
    assumption = reading_of(X if is_dask(X) else as_container(X), options.n_threads)
    return "matrix" if assumption == COUNTS else "categories", assumption


def _holds_values(X: Any, options: Options) -> bool:
    """Return whether ``X`` is dense and all numbers, in which a trend needs no other reading."""
    if X is None or _kind_asked_for(options):
        return False
    if is_frame(X):
        from chisift.data.columns.conversion import are_plain_numbers

        return not is_sparse_frame(X) and bool(are_plain_numbers(X).all())
    is_array = _kind_of_container(X) is None
    return is_array and (X if is_dask(X) else as_container(X)).dtype.kind in "biuf"


def _kind_asked_for(options: Options) -> Kind | None:
    if options.categorical or listed_columns(options.text):
        return "categories"
    if options.method is not None:
        return "categories" if Method(options.method).categorical else "matrix"
    if options.categorical is not None:
        return "matrix"
    if options.merge or picked(ColumnOptions, vars(options)).changed:
        return "categories"
    is_filtered = options.min_df is not None or options.max_df is not None
    is_for_counts = options.yates or options.combine in ("round_robin", "cover")
    return "matrix" if is_for_counts or is_filtered else None


def _kind_of_container(X: Any) -> Kind | None:
    """Return the kind, unless ``X`` is a dense array whose values must tell."""
    if is_stream(X) or is_a(X, "dask.dataframe", "DataFrame"):
        return "categories"
    if is_dask(X):
        return None if getattr(X, "ndim", 0) == 2 and isinstance(X._meta, np.ndarray) else "matrix"
    X = as_container(X)
    if is_frame(X):
        return "matrix" if is_sparse_frame(X) else "categories"
    return "matrix" if is_sparse(X) or is_backed(X) else None


def kind_for_pairs(X: Any, shortlist: int) -> Kind:
    """Return what ``X`` is: a wide sparse matrix holds terms, and a single column texts."""
    if is_sparse(X):
        return "matrix" if X.shape[-1] > shortlist else "categories"
    if isinstance(X, list | tuple):
        return "categories" if X and np.ndim(X[0]) else "text"
    is_table = is_frame(X) or is_stream(X) or len(getattr(X, "shape", ())) > 1
    return "categories" if is_table else "text"
