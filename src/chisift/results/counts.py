"""The public face of a table of counts."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Floats, Plain
from chisift.checks import public
from chisift.counting.plan import Pass
from chisift.counting.sums import Sum
from chisift.counting.table import Table, names_at
from chisift.errors import UsageError
from chisift.files.archive import FilePath
from chisift.files.saved import save_table, unpickled_table
from chisift.listing.lists import Listing
from chisift.report.findings import Findings
from chisift.results.scores import Scores
from chisift.results.top import TopFeatures
from chisift.scoring.method import Method


@public
class Counts:
    """How often each feature occurs in each class. Made by `count`, `count_text` and `load`.

    Any measure can be read from it without another pass over the data. Counts of different rows
    add up to the counts of them all; classes and features are matched by name.

    >>> import chisift
    >>> monday = chisift.count([[2, 0], [1, 1]], ["a", "a"])
    >>> tuesday = chisift.count([[0, 3], [0, 1]], ["b", "b"])
    >>> (monday + tuesday).score().score
    array([3. , 1.8])
    """

    def __init__(self, counted: Pass, total: Sum | None = None) -> None:
        #: With a ``total``, the pass is only that of the first of its tables.
        self._parts = counted, total

    def __getstate__(self) -> Plain:
        self._refuse_given("pickled")
        return {"_table": self._table.as_plain()}

    def __setstate__(self, state: Plain) -> None:
        self._parts = Pass(unpickled_table(state["_table"])), None

    @property
    def _counted(self) -> Pass:
        counted, total = self._parts
        if total is not None:
            counted = replace(counted, table=total.total())
            self._parts = counted, None
        return counted

    @property
    def _table(self) -> Table:
        return self._counted.table

    @property
    def _has_given(self) -> bool:
        return self._parts[0].rows is not None

    @property
    def _lacking_rows(self) -> str | None:
        return None if self._has_given else "a table of counts"

    def _refuse_given(self, what: str) -> None:
        if self._has_given:
            raise UsageError(
                "Counts made with {given} rest on all their rows at once, so they cannot be "
                "{what}. "
                "Count without it, or keep the result of score or top.",
                what=what,
            )

    @property
    def kind(self) -> str:
        """What was counted: ``"matrix"``, ``"categories"`` or ``"text"``."""
        return self._table.kind

    @property
    def classes(self) -> Array:
        """The labels, sorted; for an indicator matrix, its columns."""
        return self._table.classes.copy()

    @property
    def class_sizes(self) -> Floats:
        """The rows in each class, or their weight."""
        return self._table.class_sizes.copy()

    @cached_property
    def features(self) -> Array:
        """The features' names, or their column numbers. Terms are in code-point order."""
        return names_at(self._table.names, np.arange(self.n_features))

    @property
    def n_features(self) -> int:
        """The number of features."""
        return self._table.n_features

    @property
    def n_rows(self) -> int:
        """The number of rows counted, whatever their weights."""
        return self._table.n_rows

    def score(
        self,
        method: str | None = None,
        combine: str | None = None,
        *,
        yates: bool = False,
        exact: bool | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        missing: str | None = None,
        details: bool = False,
        n_threads: int | None = None,
    ) -> Scores:
        """Score every feature; the arguments are those of `chisift.score`.

        The default ``method`` is ``chi2`` for a matrix, ``chi2_docs`` for text and
        ``chi2_categorical`` for categories.
        """
        request = Method(
            method,
            combine,
            yates,
            min_df,
            max_df,
            missing,
            n_threads=n_threads,
            exact=exact,
            conditional=self._has_given,
        )
        request = pipeline.settle(request, self.kind, lacking_rows=self._lacking_rows)
        return Scores(
            pipeline.score(self._counted, request),
            Findings(self._counted, request, Listing(details=details)),
        )

    def top(
        self,
        n: int = Listing.n,
        method: str | None = None,
        *,
        classes: object = None,
        against: object = None,
        direction: str = Listing.direction,
        details: bool = False,
        distinct: bool = False,
        yates: bool = False,
        exact: bool | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        n_threads: int | None = None,
    ) -> TopFeatures:
        """List, for each class, the features that mark it. For categories, these are levels.

        Args:
            n: The most features to list for a class.
            method: By default ``chi2_docs``, or ``chi2_categorical`` for categories.
            classes: A label or a list of labels to report on; by default all.
            against: A label to compare with, in place of all the other rows.
            direction: ``"present"`` lists the features whose presence marks the class,
                ``"absent"`` those whose absence does, and ``"both"`` either.
            details: Add the direction, the rates, the log ratio with its 95% interval, and the
                p-value adjusted for the false-discovery rate.
            distinct: Fold overlapping n-grams that have nearly the same counts into the longest.

        The other arguments are those of `chisift.score`.

        >>> import chisift
        >>> texts = ["late goal", "goal and cup", "late vote", "vote and tax"]
        >>> chisift.count_text(texts, ["sport", "sport", "news", "news"]).top(2)
        Top features by chi2_docs
        class  rank  feature  score   log10_p  in_class  outside
        news      1  vote         4   -1.342*         2        0
        news      2  tax      1.333  -0.6052*         1        0
        sport     1  goal         4   -1.342*         2        0
        sport     2  cup      1.333  -0.6052*         1        0
        * An expected count is under 5, so this p-value is only rough.
        """
        request = self._by_class(
            Method(method, None, yates, min_df, max_df, exact=exact), n_threads
        )
        listing = Listing(n, classes, against, direction, details, distinct)
        lists = pipeline.top(self._counted, request, listing)
        return TopFeatures(lists, Findings(self._counted, request, listing))

    def lookup(
        self,
        features: str | int | Iterable[str | int],
        method: str | None = None,
        *,
        exact: bool | None = None,
        details: bool = True,
        n_threads: int | None = None,
    ) -> TopFeatures:
        """Show some features in every class; for a column of categories, each level or bin.

        Terms are found by the rules that made them, so ``"Refunds"`` may be ``refund``. The columns
        are those of `top` without ``rank``, and ``class_rate``: the share of the feature's rows
        that are in the class.

        >>> import chisift
        >>> counts = chisift.count_text(["late goal", "goal", "late vote"], [1, 1, 2])
        >>> counts.lookup("Goal")["in_rate"]
        array([1., 0.])
        """
        request, listing = (
            self._by_class(Method(method, exact=exact), n_threads),
            Listing(details=details),
        )
        lists = pipeline.lookup(self._counted, request, features, listing)
        return TopFeatures(lists, Findings(self._counted, request, listing))

    def _by_class(self, request: Method, n_threads: int | None) -> Method:
        request = replace(request, n_threads=n_threads, conditional=self._has_given)
        return pipeline.settle(
            request, pipeline.kind_of_lists(self._table), None, self._lacking_rows
        )

    def save(self, path: FilePath) -> None:
        """Write the counts to a file, whole or not at all; `chisift.load` reads it."""
        self._refuse_given("saved")
        save_table(path, self._table)

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        for counts in (self, other):
            counts._refuse_given("added")
        ours, theirs = (
            total or Sum.of(counted.table) for counted, total in (self._parts, other._parts)
        )
        total = ours + theirs
        return Counts(replace(self._parts[0], table=total.tables[0]), total)

    def __radd__(self, other: int) -> "Counts":
        return self if other == 0 else NotImplemented  # so that `sum` works

    def __repr__(self) -> str:
        n_classes = len(self._table.classes) if self._table.labelled else 0
        return (
            f"<Counts of {self.kind}: {self.n_rows:,} rows, {n_classes:,} classes, "
            f"{self.n_features:,} features>"
        )
