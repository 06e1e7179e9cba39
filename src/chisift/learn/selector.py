"""The transformer for matrices and tables."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from chisift import pipeline
from chisift.arrays import Array, Flags, Floats
from chisift.counting.counts import ClassCounts
from chisift.data.annotated import is_annotated, unpacked, values_of
from chisift.data.annotations import ColumnLike, CovariatesLike, LabelsLike, TableLike, WeightsLike
from chisift.data.columns.options import ColumnOptions
from chisift.data.devices import DeviceArray, columns_of_tensor, is_tensor, on_host
from chisift.data.frames import column_names, columns_of, is_a, is_dask, is_frame, is_sparse
from chisift.data.matrices import Compressed, as_container, take_columns
from chisift.data.rows import Rows, role_columns, with_named_columns
from chisift.data.streams import arrow_batches, is_stream, select_lazily, stream_names
from chisift.errors import public
from chisift.learn.base import BaseSelector
from chisift.options import LevelOptions, MeasureOptions, RuleOptions
from chisift.pipeline.choosing import choose
from chisift.plan import Kind, Plan, Purpose
from chisift.stats.ranking import Ranking, best_first
from chisift.stats.registry import MEASURES, Counted


@public
@dataclass(eq=False, repr=False)
class Selector(SelectorMixin, LevelOptions, MeasureOptions, RuleOptions, BaseSelector):  # type: ignore[misc]
    """Keep the best columns of a matrix or table. The output is of the input's own type.

    Give one rule: ``k``, ``percentile``, ``threshold`` or ``alpha``. Without any, k is 10.

    Parameters
    ----------
    method : str, optional
        The measure. By default a table gets ``chi2_categorical``, and so does an array that cannot
        be counts; a matrix of counts gets ``chi2``.
    k : int or "all", optional
        Keep this many features.
    percentile : float, optional
        Keep this percentage of the features.
    threshold : float, optional
        Keep the features that score at least this. Where the order follows a corrected value or
        the p-value, so does the threshold.
    alpha : float, optional
        Keep the features that are significant at this level.
    control : {"fdr", "fpr", "fwe"}, default="fdr"
        What ``alpha`` bounds: the false-discovery rate (Benjamini and Hochberg), each test's
        false-positive rate, or the family-wise error rate (Bonferroni).
    combine, yates, exact, weight_type, min_df, max_df, related, random_state
        As for `chisift.score`.
    bins, missing, numeric, nominal, decimal, dayfirst, label_bins, layer, memory_limit, n_threads
        As for `chisift.score`.

    See Also
    --------
    TextSelector : For raw text.
    TableSelector : For a table whose levels, bins and words are to be features.

    Examples
    --------
    >>> X = [[3, 1, 0], [2, 1, 0], [0, 1, 1], [0, 1, 2]]
    >>> selector = Selector(k=2).fit(X, ["a", "a", "b", "b"])
    >>> selector.scores_, selector.get_feature_names_out().tolist()
    (array([5., 0., 3.]), ['x0', 'x2'])
    """

    method: str | None = None
    k: int | str | None = None
    missing: str = field(default=ColumnOptions.missing, kw_only=True)
    layer: str | None = field(default=None, kw_only=True)

    def fit(
        self,
        X: TableLike,
        y: LabelsLike | str | None = None,
        sample_weight: WeightsLike | str | None = None,
        given: CovariatesLike | str | None = None,
        groups: ColumnLike | str | None = None,
    ) -> Self:
        """Score the columns of ``X``, and choose among them. The arguments are those of `score`."""
        batch = Rows(X, y, sample_weight, given, groups=groups)
        rows, plan = self._read(batch, Purpose.SELECT, None)
        counts, method = pipeline.count(rows, plan), plan.method
        self._choose(counts, plan, rows, None, batch)
        is_held = _is_in_memory(rows.X)
        keeps_values = not is_held or plan.keeps_values(rows.X.shape)
        if (
            method.reads_values
            and keeps_values
            and counts.table.cells.planes
            and not isinstance(rows.X, DeviceArray)
            and not (method.is_adjusted or method.reads_rows or self.label_bins)
        ):
            # A trend is quickest from the rows, but only the counts of their values add.
            self._counts = pipeline.count_more(None, rows, plan) if is_held else counts
        elif (
            method.reads_values
            or not counts.table.cells.planes
            or (not keeps_values and _is_cut(counts))
        ):
            del self._counts
        return self

    def partial_fit(
        self,
        X: TableLike,
        y: LabelsLike | str | None = None,
        classes: object = None,
        sample_weight: WeightsLike | str | None = None,
        given: CovariatesLike | str | None = None,
        groups: ColumnLike | str | None = None,
    ) -> Self:
        """Add a batch of rows, and choose again. A batch that is refused changes nothing.

        The result is that of `fit` on all the batches together. A class may first appear in any
        batch, so ``classes`` is accepted and not needed.
        """
        earlier = getattr(self, "_counts", None)
        if earlier is None and hasattr(self, "_ranking"):
            raise ValueError(
                "fit did not keep the counts of this table's measurements, so partial_fit cannot "
                "add to them. Use partial_fit for the first batch too."
            )
        batch = Rows(X, y, sample_weight, given, groups=groups)
        rows, plan = self._read(batch, Purpose.PARTIAL_FIT, earlier and earlier.table.kind)
        if earlier is not None:
            self._check_columns(_described(batch, rows), reset=False)
        counts, form = self._count_more(rows, plan)
        return self._choose(counts, plan, rows if earlier is None else None, form, batch)

    def fit_transform(
        self,
        X: TableLike,
        y: LabelsLike | str | None = None,
        sample_weight: WeightsLike | str | None = None,
        given: CovariatesLike | str | None = None,
        groups: ColumnLike | str | None = None,
    ) -> Any:
        """Fit, and return the chosen columns of ``X``."""
        container = self._container(X)
        return self.fit(container, y, sample_weight, given, groups)._reduced(
            self._features(container), X
        )

    def transform(self, X: TableLike) -> Any:
        """Return the chosen columns, in their order. For a lazy table or Dask this is lazy too.

        A table gives an array if the selector was fitted without column names and it has them. A
        tensor stays on its device, and an AnnData object keeps all its layers and annotations.
        """
        check_is_fitted(self)
        original, X = X, self._features(self._container(X))
        self._check_columns(X, reset=False)
        values = X
        if is_sparse(X):
            view = Compressed.of(X)
            view.checked()
            values = view.data
        if isinstance(values, np.ndarray) and not _allows_gaps(self._ranking.method):
            assert_all_finite(values, input_name="X")
        return self._reduced(X, original)

    def inverse_transform(self, X: object) -> Any:
        """Return an array or sparse matrix with zeros in the columns that were left out."""
        if is_sparse(X := values_of(X, self.layer) if is_annotated(X) else X):
            return super().inverse_transform(X)
        support, values = self.get_support(), np.asarray(on_host(X))
        if values.shape[1:] != (len(self._kept),):
            raise ValueError(
                f"X has a different shape than transform gives: it has {values.shape}, and "
                f"{len(self._kept)} columns were kept."
            )
        restored = np.zeros((len(values), len(support)), values.dtype)
        restored[:, support] = values
        return restored

    @property
    def scores_(self) -> Floats:
        """Each input feature's score."""
        return self._fitted().score

    @property
    def pvalues_(self) -> Floats | None:
        """Each input feature's p-value; ``None`` where the method is no test."""
        return self._fitted().pvalues

    @property
    def log10_pvalues_(self) -> Floats | None:
        """log₁₀ of the p-values, which never underflows."""
        return self._fitted().log10_p if self._fitted().test else None

    @property
    def ranking_(self) -> Array:
        """The input's column numbers, best first."""
        return best_first(self._fitted().sort_key)

    @property
    def notes_(self) -> list[str]:
        """Which columns were not ranked, or why there are no p-values."""
        return list(map(str, self._fitted().notes))

    def _fitted(self) -> Ranking:
        check_is_fitted(self)
        return self._ranking

    def _read(self, rows: Rows, purpose: Purpose, earlier: Kind | None) -> tuple[Rows, Plan]:
        """Return the rows and their plan. An ``earlier`` batch has settled the kind."""
        rows = with_named_columns(unpacked(replace(rows, X=self._container(rows.X)), self.layer))
        kind = earlier if self.method is None else None
        return rows, Plan.of(self._options(text=()), rows, purpose, kind)

    def _choose(
        self, counts: ClassCounts, plan: Plan, first: Rows | None, form: int | None, given: Rows
    ) -> Self:
        """Keep the best columns. ``first`` are the rows that start a fit, as they were read."""
        chosen = choose(counts, plan)
        if first is not None:
            roles = role_columns(given, _names(given.X)) if _names(given.X) else {}
            self._role_columns = [name for names in roles.values() for name in names]
            self._check_columns(self._features(_described(given, first)), reset=True)
        self._counts, self._ranking, self._kept = (
            ClassCounts(counts.tables),
            chosen.ranking,
            chosen.kept,
        )
        self._label_form = form
        return self

    def _container(self, X: object) -> Any:
        if not _is_in_memory(X) or is_annotated(X):
            return X
        container = as_container(X)
        # The columns of nested lists keep their own types, unless all are numbers.
        return (
            as_container(X, objects=True)
            if not is_frame(container) and container.dtype.kind == "U"
            else container
        )

    def _features(self, X: Any) -> Any:
        """Return a table without the columns that held its labels and the like in `fit`."""
        names, others = _names(X), getattr(self, "_role_columns", ())
        kept = [j for j, name in enumerate(names) if name not in others]
        return X if len(kept) == len(names) else _take(X, np.array(kept, np.int64))

    def _reduced(self, X: Any, original: Any) -> Any:
        """Return the chosen columns of ``X``, which is ``original`` as a container."""
        output = self._output()
        if is_annotated(X):
            return self._reduced_annotated(X, output)
        if is_tensor(original) and not is_sparse(X) and output == "default":
            return columns_of_tensor(original, self._kept)
        reduced = _take(X, self._kept)
        if is_stream(X) and output != "default":  # which asks for a frame, and so for its rows
            import pyarrow as pa

            reduced = pa.concat_tables(arrow_batches(reduced), promote_options="permissive")
            return reduced.to_pandas() if output == "pandas" else _as_polars(reduced)
        if not _is_in_memory(X):
            return reduced
        if is_a(original, "sparse", "SparseArray"):
            return type(original).from_scipy_sparse(reduced)
        if isinstance(original, list | tuple) and reduced.dtype == object:
            plain = np.array(reduced.tolist())
            return plain if plain.dtype.kind in "biuf" else reduced
        if not is_frame(X):
            return reduced
        if not hasattr(self, "feature_names_in_") and isinstance(column_names(X)[0], str):
            return np.column_stack(columns_of(reduced) or [np.empty((X.shape[0], 0))])
        if output == "pandas":
            # scikit-learn would convert by way of one array, and lose the column types.
            return reduced if is_a(X, "pandas", "DataFrame") else reduced.to_pandas()
        return reduced

    def _reduced_annotated(self, X: Any, output: str) -> Any:
        if output != "default":  # which asks for a frame
            values = _take(self._container(values_of(X, self.layer)), self._kept)
            return values.toarray() if is_sparse(values) else values
        if X.isbacked and X.is_view:
            raise ValueError(
                "AnnData cannot take genes from a view of a backed file. Take cells and genes at "
                "once, as in cells[mask, selector.get_support()]."
            )
        view = X[:, self._kept]
        return view if X.isbacked else view.copy()

    def _check_columns(self, X: Any, reset: bool) -> None:
        if is_annotated(X):
            self._check_genes(np.array(X.var_names, object), reset)
            return
        described = X._meta if is_a(X, "dask.dataframe", "DataFrame") else X
        if is_stream(X) or (is_frame(X) and not is_a(X, "pandas", "DataFrame")):
            import pyarrow as pa

            # Every version of scikit-learn finds the names of an Arrow table.
            described = pa.table([pa.nulls(1)] * len(_names(X)), _names(X))
        validate_data(self, described, reset=reset, skip_check_array=True)

    def _check_genes(self, names: Array, reset: bool) -> None:
        """Do scikit-learn's check of the columns, which would refuse a name that occurs twice."""
        if reset:
            self.feature_names_in_, self.n_features_in_ = names, len(names)
        known = getattr(self, "feature_names_in_", names)
        if len(names) != self.n_features_in_ or not np.array_equal(names, known):
            raise ValueError(
                "X has other var_names than it had in fit. Give the same genes in the same order, "
                "as X[:, selector.feature_names_in_] has them."
            )

    def _get_support_mask(self) -> Flags:
        mask = np.zeros(len(self.scores_), np.bool_)
        mask[self._kept] = True
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags, measure = super().__sklearn_tags__(), MEASURES.get(self.method or "chi2_categorical")
        tags.target_tags.required = measure is None or measure.needs_labels
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = measure is not None and _allows_gaps(measure.name)
        tags.input_tags.positive_only = not tags.input_tags.allow_nan
        tags.input_tags.string = measure is not None and measure.counts is Counted.LEVELS
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _described(given: Rows, read: Rows) -> Any:
    """Return what knows the names of the columns: an AnnData object, or else the rows as read."""
    return given.X if is_annotated(given.X) else read.X


def _is_in_memory(X: object) -> bool:
    return not (is_dask(X) or is_stream(X))


def _as_polars(table: Any) -> object:
    import polars as pl

    return pl.DataFrame(table)


def _is_cut(counts: ClassCounts) -> bool:
    declared = getattr(counts.table, "declared", None)
    return declared is not None and bool(declared.edges)


def _allows_gaps(method: str) -> bool:
    """Return whether a method takes negative and missing values."""
    return MEASURES[method].counts in (Counted.LEVELS, Counted.VALUES)


def _names(X: Any) -> list[Any]:
    """Return the column names of a table, lazy or not. An array has none."""
    if is_stream(X):
        return stream_names(X)
    return column_names(X) if is_frame(X) or is_a(X, "dask.dataframe", "DataFrame") else []


def _take(X: Any, columns: Array) -> Any:
    if is_stream(X):
        names = stream_names(X)
        return select_lazily(X, [names[j] for j in columns.tolist()])
    if is_dask(X):
        from chisift.pipeline.distributed.blocks import take_lazily

        return take_lazily(X, columns)
    return take_columns(X, columns)
