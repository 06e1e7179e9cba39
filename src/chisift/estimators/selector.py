"""The transformer for matrices and tables."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from chisift.arrays import Array, Flags, Floats
from chisift.counting.merging import merge
from chisift.counting.table import Table
from chisift.estimators.columns import take_columns
from chisift.inputs.foreign import is_a, is_dask, is_frame, is_sparse
from chisift.inputs.frames import column_names, columns_of
from chisift.inputs.matrices import Compressed, as_container
from chisift.pipeline import count_rows, plan_for, score_rows
from chisift.results.scores import Scores
from chisift.scoring.registry import MEASURES, Counted
from chisift.scoring.request import Request
from chisift.scoring.rules import Rule
from chisift.scoring.scoring import score_table


class Selector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the best columns of a matrix or table. The output is of the input's own type.

    Give one rule: ``k``, ``percentile``, ``threshold`` or ``alpha``. Without any, k is 10.

    Args:
        method: The measure; docs/methods.md says which to use.
        k: Keep this many features, or ``"all"``.
        percentile: Keep this percentage of the features.
        threshold: Keep the features that score at least this.
        alpha: Keep the features that are significant at this level.
        control: What ``alpha`` bounds: ``"fpr"``, each test's false-positive rate; ``"fdr"``, the
            false-discovery rate (Benjamini-Hochberg); or ``"fwe"``, the family-wise error rate
            (Bonferroni).

    The other arguments are those of `chisift.score`.

    >>> X = [[3, 1, 0], [2, 1, 0], [0, 1, 1], [0, 1, 2]]
    >>> selector = Selector(k=2).fit(X, ["a", "a", "b", "b"])
    >>> selector.scores_, selector.get_feature_names_out().tolist()
    (array([5., 0., 3.]), ['x0', 'x2'])
    """

    def __init__(
        self,
        method: str = "chi2",
        k: int | str | None = None,
        *,
        percentile: float | None = None,
        threshold: float | None = None,
        alpha: float | None = None,
        control: str = "fdr",
        combine: str | None = None,
        yates: bool = False,
        min_df: float | None = None,
        max_df: float | None = None,
        bins: int = 10,
        missing: str = "level",
        related: float = 10,
        random_state: int = 0,
        n_threads: int | None = None,
    ) -> None:
        self.method = method
        self.k = k
        self.percentile = percentile
        self.threshold = threshold
        self.alpha = alpha
        self.control = control
        self.combine = combine
        self.yates = yates
        self.min_df = min_df
        self.max_df = max_df
        self.bins = bins
        self.missing = missing
        self.related = related
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Score the columns of ``X``, of shape ``(n_rows, n_features)``, and choose among them."""
        X = self._container(X)
        request = self._request(X)
        table, scores = score_rows(request, plan_for(request, self.bins), X, y, sample_weight)
        return self._adopt(table, scores, first_batch=X)

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of rows, and choose again. A batch that is refused changes nothing.

        A class may first appear in any batch, so ``classes`` is accepted and not needed.
        Float columns are cut at the first batch's bins.
        """
        X = self._container(X)
        request, earlier = self._request(X), getattr(self, "_table", None)
        request.refuse_if_rows_needed("partial_fit")
        request.require_labels(y is not None)
        plan = plan_for(request, self.bins)
        if earlier is not None:
            self._check_columns(X, reset=False)
            plan = replace(plan, edges=earlier.levels and earlier.levels.edges)
        table = count_rows(plan, X, y if request.measure.needs_labels else None, sample_weight)
        if earlier is not None:
            table = merge([earlier, replace(table, names=earlier.names)])
        return self._adopt(table, score_table(table, request), X if earlier is None else None)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the chosen columns of ``X``."""
        given, X = X, self._container(X)
        return self.fit(X, y, sample_weight)._reduced(X, given)

    def transform(self, X: Any) -> Any:
        """Return the chosen columns, in their order. For a Dask collection this is lazy.

        A table gives an array if the selector was fitted without column names and it has them.
        """
        check_is_fitted(self)
        given, X = X, self._container(X)
        self._check_columns(X, reset=False)
        values = X
        if is_sparse(X):
            view = Compressed.of(X)
            view.checked()
            values = view.data
        if isinstance(values, np.ndarray) and not self._is_categorical():
            assert_all_finite(values, input_name="X")
        return self._reduced(X, given)

    def inverse_transform(self, X: Any) -> Any:
        """Return an array or sparse matrix with zeros in the columns that were left out."""
        if is_sparse(X):
            return super().inverse_transform(X)
        support, values = self.get_support(), np.asarray(X)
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
        return self._fitted().pvalue

    @property
    def log10_pvalues_(self) -> Floats | None:
        """log₁₀ of the p-values, which never underflows."""
        return self._fitted().log10_pvalue

    @property
    def ranking_(self) -> Array:
        """The input's column numbers, best first."""
        return self._fitted().ranking

    def _fitted(self) -> Scores:
        check_is_fitted(self)
        return self._scores

    def _rule(self) -> Rule:
        return Rule(self.k, self.percentile, self.threshold, self.alpha, self.control)

    def _request(self, X: Any) -> Request:
        n_features = X.shape[1] if not is_dask(X) else 0
        return Request.of(vars(self) | {"k": self._rule().how_many(n_features)})

    def _is_categorical(self) -> bool:
        return self.method in MEASURES and MEASURES[self.method].counts is Counted.LEVELS

    def _container(self, X: Any) -> Any:
        return X if is_dask(X) else as_container(X, objects=self._is_categorical())

    def _reduced(self, X: Any, given: Any) -> Any:
        """Return the chosen columns of ``X``, which is ``given`` as a container."""
        reduced = take_columns(X, self._kept)
        if is_a(given, "sparse", "SparseArray"):
            return type(given).from_scipy_sparse(reduced)
        if isinstance(given, list | tuple) and reduced.dtype == object:
            plain = np.array(reduced.tolist())
            return plain if plain.dtype.kind in "biuf" else reduced
        if not is_frame(X):
            return reduced
        if not hasattr(self, "feature_names_in_") and isinstance(column_names(X)[0], str):
            return np.column_stack(columns_of(reduced) or [np.empty((X.shape[0], 0))])
        chosen = getattr(self, "_sklearn_output_config", {})
        if chosen.get("transform", get_config()["transform_output"]) == "pandas":
            # scikit-learn would convert by way of one array, and lose the column types.
            return reduced if is_a(X, "pandas", "DataFrame") else reduced.to_pandas()
        return reduced

    def _check_columns(self, X: Any, reset: bool) -> None:
        described = X._meta if is_a(X, "dask.dataframe", "DataFrame") else X
        if is_frame(X) and not is_a(X, "pandas", "DataFrame"):
            import pyarrow as pa

            # Every version of scikit-learn finds the names of an Arrow table.
            described = pa.table([pa.nulls(1)] * X.shape[1], column_names(X))
        validate_data(self, described, reset=reset, skip_check_array=True)

    def _adopt(self, table: Table, scores: Scores, first_batch: Any) -> Self:
        kept = np.sort(scores._kept(self._rule()))
        if first_batch is not None:
            self._check_columns(first_batch, reset=True)
        self._table, self._scores, self._kept = table, scores, kept
        return self

    def _get_support_mask(self) -> Flags:
        mask = np.zeros(len(self.scores_), np.bool_)
        mask[self._kept] = True
        return mask

    def __sklearn_tags__(self) -> Any:
        tags, categorical = super().__sklearn_tags__(), self._is_categorical()
        tags.target_tags.required = (
            self.method not in MEASURES or MEASURES[self.method].needs_labels
        )
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = not categorical
        tags.input_tags.allow_nan = tags.input_tags.string = categorical
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
