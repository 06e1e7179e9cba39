"""The transformer for matrices and tables."""

from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from chisift import pipeline
from chisift.arrays import Array, Flags, Floats
from chisift.checks import public
from chisift.counting.plan import Columns, LevelOptions
from chisift.estimators.base import Choosing
from chisift.inputs.frames import column_names, columns_of, is_a, is_dask, is_frame, is_sparse
from chisift.inputs.matrices import Compressed, as_container, take_columns
from chisift.inputs.rows import Rows
from chisift.pipeline import METHODS, Options
from chisift.scoring.method import Method
from chisift.scoring.ranking import Ranking, SelectionRule, best_first
from chisift.scoring.registry import MEASURES, Counted


@public
class Selector(SelectorMixin, Choosing):  # type: ignore[misc]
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
        method: str = METHODS["matrix"],
        k: int | str | None = None,
        *,
        percentile: float | None = None,
        threshold: float | None = None,
        alpha: float | None = None,
        control: str = SelectionRule.control,
        combine: str | None = None,
        yates: bool = False,
        exact: bool | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        bins: int | str = LevelOptions.bins,
        missing: str = LevelOptions.missing,
        numeric: Columns = None,
        nominal: Columns = None,
        label_bins: int | None = None,
        related: float = Method.related,
        random_state: int = 0,
        memory_limit: int | str | None = None,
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
        self.exact = exact
        self.min_df = min_df
        self.max_df = max_df
        self.bins = bins
        self.missing = missing
        self.numeric = numeric
        self.nominal = nominal
        self.label_bins = label_bins
        self.related = related
        self.random_state = random_state
        self.memory_limit = memory_limit
        self.n_threads = n_threads

    def fit(
        self, X: object, y: object = None, sample_weight: object = None, given: object = None
    ) -> Self:
        """Score the columns of ``X``, of shape ``(n_rows, n_features)``, and choose among them."""
        return self._fit(Rows(self._container(X), y, sample_weight, given), in_batches=False)

    def partial_fit(
        self, X: object, y: object = None, classes: object = None, sample_weight: object = None
    ) -> Self:
        """Add a batch of rows, and choose again. A batch that is refused changes nothing.

        A class may first appear in any batch, so ``classes`` is accepted and not needed.
        Float columns are cut at the first batch's bins.
        """
        return self._fit(Rows(self._container(X), y, sample_weight), in_batches=True)

    def fit_transform(
        self, X: object, y: object = None, sample_weight: object = None, given: object = None
    ) -> Any:
        """Fit, and return the chosen columns of ``X``."""
        original, X = X, self._container(X)
        return self.fit(X, y, sample_weight, given)._reduced(X, original)

    def transform(self, X: object) -> Any:
        """Return the chosen columns, in their order. For a Dask collection this is lazy.

        A table gives an array if the selector was fitted without column names and it has them.
        """
        check_is_fitted(self)
        original, X = X, self._container(X)
        self._check_columns(X, reset=False)
        values = X
        if is_sparse(X):
            view = Compressed.of(X)
            view.checked()
            values = view.data
        if isinstance(values, np.ndarray) and not self._is_categorical():
            assert_all_finite(values, input_name="X")
        return self._reduced(X, original)

    def inverse_transform(self, X: object) -> Any:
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
        return self._fitted().pvalues()

    @property
    def log10_pvalues_(self) -> Floats | None:
        """log₁₀ of the p-values, which never underflows."""
        return self._fitted().log10_p() if self._fitted().test else None

    @property
    def ranking_(self) -> Array:
        """The input's column numbers, best first."""
        return best_first(self._fitted().merit)

    def _fitted(self) -> Ranking:
        check_is_fitted(self)
        return self._ranking

    def _fit(self, rows: Rows, in_batches: bool) -> Self:
        request = Method(
            self.method,
            self.combine,
            self.yates,
            self.min_df,
            self.max_df,
            self.missing,
            self.related,
            self.random_state,
            self.memory_limit,
            n_threads=self.n_threads,
            exact=self.exact,
            conditional=rows.given is not None,
        )
        rule, is_first = self._rule(), not (in_batches and hasattr(self, "_table"))
        request = pipeline.settle(request, "matrix", rule, "partial_fit" if in_batches else None)
        if not is_first:
            self._check_columns(rows.X, reset=False)
        levels = LevelOptions(self.bins, self.missing, self.numeric, self.nominal)
        options = Options(request, None, levels, self.label_bins)
        counted, form = self._counted(rows, options, in_batches)
        selection = pipeline.choose(counted, request, rule, more_to_come=in_batches)
        if is_first:
            self._check_columns(rows.X, reset=True)
        self._table, self._ranking, self._kept = counted.table, selection.ranking, selection.columns
        self._label_form = form
        return self

    def _is_categorical(self) -> bool:
        return self.method in MEASURES and MEASURES[self.method].counts is Counted.LEVELS

    def _container(self, X: object) -> Any:
        return X if is_dask(X) else as_container(X, objects=self._is_categorical())

    def _reduced(self, X: Any, original: Any) -> Any:
        """Return the chosen columns of ``X``, which is ``original`` as a container."""
        if is_dask(X):
            from chisift.distributed.lazy import take_lazily

            return take_lazily(X, self._kept)
        reduced = take_columns(X, self._kept)
        if is_a(original, "sparse", "SparseArray"):
            return type(original).from_scipy_sparse(reduced)
        if isinstance(original, list | tuple) and reduced.dtype == object:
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

    def _get_support_mask(self) -> Flags:
        mask = np.zeros(len(self.scores_), np.bool_)
        mask[self._kept] = True
        return mask

    def __sklearn_tags__(self) -> Tags:
        tags, categorical = super().__sklearn_tags__(), self._is_categorical()
        tags.target_tags.required = (
            self.method not in MEASURES or MEASURES[self.method].needs_labels
        )
        tags.input_tags.sparse = True
        tags.input_tags.positive_only = not categorical
        tags.input_tags.allow_nan = tags.input_tags.string = categorical
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
