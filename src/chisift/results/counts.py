"""The public face of the counts."""

from collections.abc import Hashable, Iterable
from functools import cached_property

import numpy as np

from chisift import pipeline
from chisift.arrays import Array, Floats, Plain
from chisift.counting.counts import ClassCounts
from chisift.counting.merging import TableSum, same_rules
from chisift.counting.table import names_at
from chisift.errors import public
from chisift.files.formats import FilePath
from chisift.options import Options, Tokenizer, picked
from chisift.pipeline.analysis import Analysis
from chisift.pipeline.preparation import warn_of_labels
from chisift.plan import Plan
from chisift.results.scores import Scores, TopFeatures
from chisift.stats.lists import Listing


@public
class Counts:
    """How often each feature occurs in each class. Made by `count`, `count_text` and `load`.

    Any measure can be read from it without another pass over the data. Counts of different rows
    add up, with ``+`` or ``sum``, to the counts of them all; classes and features are matched by
    name.

    Examples
    --------
    >>> import chisift
    >>> monday = chisift.count([[2, 0], [1, 1]], ["a", "a"])
    >>> tuesday = chisift.count([[0, 3], [0, 1]], ["b", "b"])
    >>> (monday + tuesday).score().score
    array([3. , 1.8])
    """

    def __init__(
        self, counts: ClassCounts | list[TableSum], tokenizer: Tokenizer | None = None
    ) -> None:
        # A sum is worked out only when it is read, so that adding many takes linear time.
        self._state, self._tokenizer = counts, tokenizer

    def __getstate__(self) -> Plain:
        from chisift.results.pickling import counts_state

        self._require_counts_alone("pickled")
        return counts_state(self._counts)

    def __setstate__(self, state: Plain) -> None:
        from chisift.results.pickling import restored_counts

        Counts.__init__(self, restored_counts(state))

    @property
    def _counts(self) -> ClassCounts:
        if not isinstance(state := self._state, ClassCounts):
            state = ClassCounts(tuple(total.table() for total in state))
            pipeline.check_strata(state)
            self._state = state
        return state

    def _sums(self) -> list[TableSum]:
        state = self._state
        return list(map(TableSum.of, state.tables)) if isinstance(state, ClassCounts) else state

    def _require_counts_alone(self, what: str) -> None:
        if isinstance(self._state, ClassCounts):
            self._state.require_counts_alone(what)

    @property
    def kind(self) -> str:
        """What was counted: ``"matrix"``, ``"categories"`` or ``"text"``."""
        return self._counts.table.kind

    @property
    def classes(self) -> Array:
        """The labels, sorted; for an indicator matrix, its columns."""
        return self._counts.table.classes.copy()

    @property
    def class_sizes(self) -> Floats:
        """The rows in each class, or their weight."""
        return self._counts.table.class_sizes.copy()

    @cached_property
    def features(self) -> Array:
        """The features' names, or their column numbers. Terms are in code-point order."""
        first, *texts = self._counts.tables
        names = names_at(first.names, np.arange(first.n_features))
        if not texts:
            return names
        from chisift.counting.levels import term_names

        return np.array(
            [*map(str, names), *(name for text in texts for name in term_names(text))], object
        )

    @property
    def n_features(self) -> int:
        """The number of features."""
        return sum(table.n_features for table in self._counts.tables)

    @property
    def n_rows(self) -> int:
        """The number of rows counted, whatever their weights."""
        return self._counts.table.n_rows

    def score(
        self,
        method: str | None = None,
        combine: str | None = None,
        *,
        yates: bool = False,
        exact: bool = True,
        min_df: float | None = None,
        max_df: float | None = None,
        missing: str | None = None,
        merge: bool = False,
        details: bool = False,
        n_threads: int | None = None,
    ) -> Scores:
        """Score every feature.

        The arguments are those of `chisift.score`. The default ``method`` is ``chi2`` for a matrix,
        ``chi2_docs`` for text and ``chi2_categorical`` for a table.
        """
        analysis = self._analysis(locals(), by_class=False)
        return Scores(pipeline.score(analysis.counts, analysis.method), analysis)

    def top(
        self,
        n: int = Listing.n,
        method: str | None = None,
        *,
        classes: Hashable | Iterable[Hashable] | None = None,
        against: Hashable | None = None,
        direction: str = Listing.direction,
        details: bool = False,
        distinct: bool = False,
        merge: bool = False,
        yates: bool = False,
        exact: bool = True,
        min_df: float | None = None,
        max_df: float | None = None,
        n_threads: int | None = None,
    ) -> TopFeatures:
        """List, for each class, the features that mark it. For a table, these are levels.

        Parameters
        ----------
        n : int, default=10
            The most features to list for a class.
        method : str, optional
            By default ``chi2_docs``, or ``chi2_categorical`` for a table. ``chi2_trend`` lists a
            table's columns by how much higher their values are in the class.
        classes : label or list of labels, optional
            The classes to report on; by default all.
        against : label, optional
            A class to compare with, in place of all the other rows.
        direction : {"present", "absent", "both"}, default="present"
            Whether to list the features whose presence marks the class, those whose absence
            does, or either.
        details : bool, default=False
            Add the direction, the effect size with its 95% interval, and the p-value adjusted
            for the false-discovery rate over that class's tests.
        distinct : bool, default=False
            Fold overlapping n-grams that have nearly the same counts into the longest.
        merge, yates, exact, min_df, max_df, n_threads
            As for `chisift.score`.

        Examples
        --------
        >>> import chisift
        >>> texts = ["late goal", "goal and cup", "late vote", "vote and tax"]
        >>> chisift.count_text(texts, ["sport", "sport", "news", "news"]).top(1)
        Top features by chi2_docs
        class  rank  term  score     p  in class  outside
        news      1  vote      4  0.33         2        0
        sport     1  goal      4  0.33         2        0
        """
        analysis = self._analysis(locals(), by_class=True)
        return TopFeatures(pipeline.top(analysis), analysis)

    def lookup(
        self,
        features: str | int | Iterable[str | int],
        method: str | None = None,
        *,
        classes: Hashable | Iterable[Hashable] | None = None,
        merge: bool = False,
        exact: bool = True,
        details: bool = True,
        n_threads: int | None = None,
    ) -> TopFeatures:
        """Show some features in every class; for a table's column, each level or bin.

        Parameters
        ----------
        features : str, int or a list of them
            Terms are found by the rules that made them, so ``"Refunds"`` may be ``refund``.
        method, classes, merge, exact, details, n_threads
            As for `top`.

        Returns
        -------
        TopFeatures
            The columns of `top` without ``rank``, and ``class_rate``: the share of the feature's
            rows that are in the class.

        Examples
        --------
        >>> import chisift
        >>> counts = chisift.count_text(["late goal", "goal", "late vote"], [1, 1, 2])
        >>> counts.lookup("Goal")["in_rate"]
        array([1., 0.])
        """
        analysis = self._analysis(locals(), by_class=True)
        return TopFeatures(pipeline.lookup(analysis, features), analysis)

    def _analysis(self, arguments: Plain, by_class: bool) -> Analysis:
        plan = Plan.of_counts(
            picked(Options, arguments), self._counts, "a table of counts", by_class
        )
        self._counts.check_rows()
        warn_of_labels(self._counts, plan.method)
        return Analysis(self._counts, plan.method, picked(Listing, arguments), self._tokenizer)

    def save(self, path: FilePath) -> None:
        """Write the counts to a file, whole or not at all; `chisift.load` reads it."""
        from chisift.files.stored.saved import save_counts

        self._require_counts_alone("saved")
        save_counts(path, self._counts)

    def __add__(self, other: "Counts") -> "Counts":
        if not isinstance(other, Counts):
            return NotImplemented
        for counts in (self, other):
            counts._require_counts_alone("added")
        ours, theirs = self._sums(), other._sums()
        settings = ([each.tables[0].settings for each in sums] for sums in (ours, theirs))
        if len(ours) == len(theirs) and all(map(same_rules, *settings)):
            return Counts([a + b for a, b in zip(ours, theirs, strict=True)], self._tokenizer)
        return Counts(pipeline.add([self._counts, other._counts]), self._tokenizer)

    def __radd__(self, other: int) -> "Counts":
        return self if other == 0 else NotImplemented  # so that `sum` works

    def __repr__(self) -> str:
        table = self._counts.table
        n_classes = len(table.classes) if table.labelled else 0
        return (
            f"<Counts of {self.kind}: {self.n_rows:,} rows, {n_classes:,} classes, "
            f"{self.n_features:,} features>"
        )
