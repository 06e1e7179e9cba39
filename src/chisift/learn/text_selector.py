"""The transformer for raw text."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from chisift import pipeline
from chisift.arrays import Array, Plain
from chisift.counting.counts import ClassCounts
from chisift.data.annotations import ColumnLike, CovariatesLike, LabelsLike, TextsLike, WeightsLike
from chisift.data.frames import check_same_order, is_dask
from chisift.data.matrices import checked_type
from chisift.data.outputs import as_csr
from chisift.data.rows import Rows
from chisift.errors import public
from chisift.files.formats import FilePath
from chisift.files.stored.archive import Archive
from chisift.learn.base import EncodingSelector
from chisift.options import MeasureOptions, RuleOptions, TermOptions
from chisift.pipeline.choosing import Chosen, choose
from chisift.plan import Plan, Purpose
from chisift.text.matrix import Terms


@public
@dataclass(eq=False, repr=False)
class TextSelector(
    TermOptions, MeasureOptions, RuleOptions, EncodingSelector, auto_wrap_output_keys=None
):  # type: ignore[call-arg]
    """Turn texts into a CSR matrix of the counts of the best terms, in code-point order.

    It does the work of ``CountVectorizer`` and ``SelectKBest``. Give one rule: ``k``,
    ``percentile``, ``threshold`` or ``alpha``. Without any, k is 1,000.

    Parameters
    ----------
    method : str, optional
        A measure, which brings its own default ``combine``. If both are left out, they are
        ``info_gain`` and ``"cover"``, or ``"round_robin"`` for `partial_fit`. With a ``combine``,
        ``threshold``, ``alpha``, ``yates``, ``given`` or ``groups``, the default is ``chi2_docs``.
    k, percentile, threshold, alpha, control
        As for `Selector`.
    families : bool, default=False
        Offer families of words, such as ``refund*``, beside the words themselves. A family counts
        every word that begins with its letters, even one that `fit` never saw. The default
        ``combine`` is then ``"forward"``.
    dtype : type, default=numpy.int64
        The type of the output's values. LightGBM needs ``numpy.float32`` or ``numpy.float64``.
    combine, yates, exact, weight_type, related, random_state
        As for `chisift.score`.
    ngram_range, stop_words, lowercase, strip_accents, strip_markup, binary, analyzer
        As for `chisift.count_text`.
    token_pattern, tokenizer, stem, emoji, min_df, max_df, label_bins, memory_limit, n_threads
        As for `chisift.count_text`.

    Attributes
    ----------
    scores_ : ndarray of shape (n_terms,)
        The score of each chosen term, in the order of the output's columns.
    ranking_ : ndarray of shape (n_terms,)
        The output's column numbers, best first.
    families_ : dict
        Each chosen family's commonest members.
    notes_ : list of str
        What a reader should know, such as why there are no p-values.

    Examples
    --------
    >>> texts = ["late goal", "a goal and a goal", "late vote", "vote and tax"]
    >>> selector = TextSelector(k=2)
    >>> selector.fit_transform(texts, ["sport", "sport", "news", "news"]).toarray().tolist()
    [[1, 0], [2, 0], [0, 1], [0, 1]]
    >>> selector.get_feature_names_out().tolist()
    ['goal', 'vote']
    """

    method: str | None = None
    k: int | str | None = None
    families: bool = field(default=False, kw_only=True)

    def fit(
        self,
        X: TextsLike,
        y: LabelsLike | None = None,
        sample_weight: WeightsLike | None = None,
        given: CovariatesLike | None = None,
        groups: ColumnLike | None = None,
    ) -> Self:
        """Count the terms of the texts ``X``, and choose among them."""
        rows = Rows(X, y, sample_weight, given, groups=groups)
        plan = Plan.of(self._options(), rows, Purpose.SELECT, "text")
        self._choose(pipeline.count(rows, plan), plan)
        return self

    def fit_transform(
        self,
        X: TextsLike,
        y: LabelsLike | None = None,
        sample_weight: WeightsLike | None = None,
        given: CovariatesLike | None = None,
        groups: ColumnLike | None = None,
    ) -> Any:
        """Fit, and return the matrix of the same texts without reading them again."""
        if is_dask(X):
            check_same_order(None, X, "labels")
            return self.fit(X, y, sample_weight, given, groups).transform(X)
        rows = Rows(X, y, sample_weight, given, groups=groups)
        plan = Plan.of(self._options(), rows, Purpose.TRANSFORM, "text")
        chosen = self._choose(pipeline.count(rows, plan), plan)
        return self._as_sparse(chosen.offer.matrix(chosen.kept))

    def partial_fit(
        self,
        X: TextsLike,
        y: LabelsLike | None = None,
        classes: object = None,
        sample_weight: WeightsLike | None = None,
        given: CovariatesLike | None = None,
        groups: ColumnLike | None = None,
    ) -> Self:
        """Add a batch of texts, and choose again. A batch that is refused changes nothing.

        A class may first appear in any batch, so ``classes`` is accepted and not needed.
        """
        if hasattr(self, "scores_") and not hasattr(self, "_counts"):
            raise ValueError(
                "This TextSelector was saved with its chosen terms only, so partial_fit cannot add "
                "to its counts. Use partial_fit from the first batch on, and pickle it between."
            )
        rows = Rows(X, y, sample_weight, given, groups=groups)
        plan = Plan.of(self._options(), rows, Purpose.PARTIAL_FIT, "text")
        if hasattr(self, "_counts"):
            plan = replace(plan, analyzer=plan.analyzer.following(self._recipe.analyzer))
        counts, form = self._count_more(rows, plan)
        self._choose(counts, plan)
        self._is_growing, self._label_form = True, form
        return self

    def transform(self, X: TextsLike) -> Any:
        """Return a CSR matrix of shape ``(n_texts, n_terms)``; for Dask, a lazy array of them."""
        if not hasattr(self, "_recipe"):  # scikit-learn's check takes as long as a short text
            check_is_fitted(self)
        if is_dask(X):
            from chisift.pipeline.distributed.blocks import rows_lazily

            dtype = checked_type(self.dtype)
            return rows_lazily(
                X, partial(_transform_part, self._recipe, dtype), len(self.scores_), dtype
            )
        return self._as_sparse(self._recipe.matrix(X, self.n_threads))

    def inverse_transform(self, X: Any) -> list[Array]:
        """Return, for each row of a matrix that this made, the terms that it holds."""
        names, rows = self.get_feature_names_out(), sparse.csr_array(X, copy=True)
        rows.eliminate_zeros()
        if rows.shape[1] != len(names):
            raise ValueError(f"X has {rows.shape[1]} columns, but there are {len(names)} terms.")
        return np.split(names[rows.indices], rows.indptr[1:-1])

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the chosen terms, one for each column of the output."""
        check_is_fitted(self)
        return np.array(self._recipe.names, object)

    @property
    def vocabulary_(self) -> dict[str, int]:
        """Each chosen term's column."""
        return {term: j for j, term in enumerate(self.get_feature_names_out())}

    def save(self, path: FilePath) -> None:
        """Write the options and the chosen terms, without pickle; `chisift.load` reads them."""
        from chisift.files.stored.saved import save_terms

        check_is_fitted(self)
        save_terms(path, self.get_params(), self._recipe, self._findings())

    def _choose(self, counts: ClassCounts, plan: Plan) -> Chosen:
        self._keep(chosen := choose(counts, plan))
        self._counts, self._is_growing, self._label_form = ClassCounts(counts.tables), False, None
        return chosen

    def __getstate__(self) -> Plain:
        """Leave out the counts of the whole vocabulary, unless ``partial_fit`` is under way."""
        from chisift.learn.pickling import selector_state

        state = dict(BaseEstimator.__getstate__(self))
        if not state.get("_is_growing"):
            state.pop("_counts", None)
        return selector_state(state | ({"_pvalues": self.pvalues_} if "_pvalues" in state else {}))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def restored(archive: Archive) -> TextSelector:
    """Return the selector that `TextSelector.save` wrote, or raise if the file is damaged."""
    from chisift.files.stored.saved import read_terms

    options, terms, findings = read_terms(archive)
    return TextSelector(**options)._restore(terms, findings)


def _transform_part(terms: Terms, dtype: np.dtype[Any], texts: object) -> Any:
    return as_csr(terms.matrix(texts, n_threads=1), sparse.csr_matrix, dtype)
