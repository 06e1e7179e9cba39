"""The transformer for raw text."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from chisift.arrays import Array
from chisift.counting.merging import merge
from chisift.counting.table import Table
from chisift.files.saved import Choice, save_choice
from chisift.inputs.foreign import is_dask
from chisift.inputs.matrices import Compressed
from chisift.pipeline import count_rows
from chisift.scoring.request import DEFAULT_METHODS, Request
from chisift.scoring.rules import TERMS_KEPT, Rule, combine_for_terms
from chisift.scoring.scoring import score_table, warn_of_one_class
from chisift.strings import Vocabulary
from chisift.text.counting import TextCounter, TextPlan, require_terms
from chisift.text.matrix import Terms
from chisift.text.options import TermOptions


class TextSelector(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turn texts into a CSR matrix of the counts of the best terms, in code-point order.

    It does the work of ``CountVectorizer`` and ``SelectKBest``. The rules are those of `Selector`,
    but without one k is 1,000. The options for terms are those of `chisift.count_text`.

    Args:
        method: A measure, which brings its own default ``combine``. If both are left out, they are
            ``info_gain`` and ``"cover"``; ``"round_robin"`` for ``partial_fit`` and Dask. With a
            ``combine``, ``threshold``, ``alpha`` or ``yates``, the default is ``chi2_docs``.

    Attributes:
        scores_: The score of each chosen term, in the order of the output's columns.
        pvalues_: Likewise its p-value; ``None`` where there is no test.
        ranking_: The output's column numbers, best first.

    >>> texts = ["late goal", "a goal and a goal", "late vote", "vote and tax"]
    >>> selector = TextSelector(k=2)
    >>> selector.fit_transform(texts, ["sport", "sport", "news", "news"]).toarray().tolist()
    [[1, 0], [2, 0], [0, 1], [0, 1]]
    >>> selector.get_feature_names_out().tolist()
    ['goal', 'vote']
    """

    def __init__(
        self,
        method: str | None = None,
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
        ngram_range: tuple[int, int] = (1, 1),
        stop_words: str | Iterable[str] | None = None,
        lowercase: bool = True,
        strip_accents: str | None = None,
        binary: bool = False,
        analyzer: str = "word",
        token_pattern: str | None = None,
        tokenizer: Callable[[str], Iterable[str]] | None = None,
        related: float = 10,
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
        self.min_df = min_df
        self.max_df = max_df
        self.ngram_range = ngram_range
        self.stop_words = stop_words
        self.lowercase = lowercase
        self.strip_accents = strip_accents
        self.binary = binary
        self.analyzer = analyzer
        self.token_pattern = token_pattern
        self.tokenizer = tokenizer
        self.related = related
        self.random_state = random_state
        self.memory_limit = memory_limit
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Count the terms of the texts ``X``, and choose among them."""
        self._fit(X, y, sample_weight, transform=False)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Fit, and return the matrix of the same texts without reading them again."""
        return self._fit(X, y, sample_weight, transform=True)

    def partial_fit(
        self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Add a batch of texts, and choose again. A batch that is refused changes nothing.

        A class may first appear in any batch, so ``classes`` is accepted and not needed.
        """
        request, earlier = self._request(y, "partial_fit"), getattr(self, "_table", None)
        if earlier is None and hasattr(self, "scores_"):
            raise ValueError(
                "This TextSelector was saved with its chosen terms only, so partial_fit cannot add "
                "to its counts. Use partial_fit from the first batch on, and pickle it between."
            )
        plan = self._plan(request)
        table = count_rows(plan, X, y if request.measure.needs_labels else None, sample_weight)
        if earlier is not None:
            table = plan.within_budget(merge([earlier, table]))
        self._choose(require_terms(table), request, plan)
        self._is_growing = True
        return self

    def transform(self, X: Any) -> Any:
        """Return a CSR matrix of shape ``(n_texts, n_terms)``; for Dask, a lazy array of them."""
        check_is_fitted(self)
        if is_dask(X):
            from chisift.distributed.lazy import rows_lazily

            return rows_lazily(X, partial(_transform_part, self._terms), len(self.scores_))
        return _as_output(self._terms.matrix(X, self.n_threads))

    def inverse_transform(self, X: Any) -> list[Array]:
        """Return, for each row of a matrix that this made, the terms that it holds."""
        names, rows = self.get_feature_names_out(), sparse.csr_array(X, copy=True)
        rows.eliminate_zeros()
        if rows.shape[1] != len(names):
            raise ValueError(f"X has {rows.shape[1]} columns, but there are {len(names)} terms.")
        return np.split(names[rows.indices], rows.indptr[1:-1])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the chosen terms, one for each column of the output."""
        check_is_fitted(self)
        return np.array(self._terms.vocabulary.strings().to_list(), object)

    @property
    def vocabulary_(self) -> dict[str, int]:
        """Each chosen term's column."""
        return {term: j for j, term in enumerate(self.get_feature_names_out())}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the options and the chosen terms, without pickle; `chisift.load` reads them."""
        check_is_fitted(self)
        found = (self.scores_, self.pvalues_, self.ranking_)
        save_choice(path, Choice(self.get_params(), self._terms, *found))

    @classmethod
    def _of(cls, choice: Choice) -> Self:
        return cls(**choice.options)._adopt(choice)

    def _rule(self) -> Rule:
        return Rule(self.k, self.percentile, self.threshold, self.alpha, self.control, TERMS_KEPT)

    def _request(self, y: Any, lacking_rows: str | None) -> Request:
        """Check the options; ``lacking_rows`` names the reason if the rows are not all at hand."""
        options = vars(self) | {"k": 0}
        rule = self._rule()
        if self.method is None and self.combine is None and rule.by_rank and not self.yates:
            options |= {"method": "info_gain", "combine": combine_for_terms(rule, not lacking_rows)}
        request = Request.of(options | {"method": options["method"] or DEFAULT_METHODS["text"]})
        request.require_labels(y is not None)
        if lacking_rows:
            request.refuse_if_rows_needed(lacking_rows)
        return request

    def _plan(self, request: Request) -> TextPlan:
        return TextPlan(
            TermOptions.of(vars(self)), request.wanted, self.memory_limit, self.n_threads
        )

    def _fit(self, X: Any, y: Any, sample_weight: Any, transform: bool) -> Any:
        request = self._request(y, "a Dask collection" if is_dask(X) else None)
        plan, rows = self._plan(request), None
        y = y if request.measure.needs_labels else None
        if is_dask(X):
            table = count_rows(plan, X, y, sample_weight)
        else:
            counter = TextCounter(plan, keep_rows=transform or request.needs_rows)
            counter.add(X, y, sample_weight)
            table = counter.finish()
            rows = (counter.matrix(), counter.labelling()) if request.needs_rows else None
        warn_of_one_class(require_terms(table), request)
        kept = self._choose(table, request, plan, rows)
        self._is_growing = False
        if transform:
            return self.transform(X) if is_dask(X) else _as_output(counter.matrix(kept))
        return None

    def _choose(self, table: Table, request: Request, plan: TextPlan, rows: Any = None) -> Array:
        """Choose terms, keep them, and return their numbers in the table."""
        assert table.names is not None
        rule = self._rule()
        scores = score_table(table, request.keeping(rule.how_many(table.n_features)), rows)
        best = scores._kept(rule)
        kept = np.sort(best)
        terms = Terms(Vocabulary.of(table.names.take(kept)), plan.analysis)
        found = (scores.score[kept], scores._pvalues(kept), np.searchsorted(kept, best))
        self._adopt(Choice(self.get_params(), terms, *found))._table = table
        return kept

    def _adopt(self, choice: Choice) -> Self:
        self._terms, self.scores_ = choice.terms, choice.scores
        self.pvalues_, self.ranking_ = choice.pvalues, choice.ranking
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the counts of the whole vocabulary, unless ``partial_fit`` is under way."""
        state = dict(super().__getstate__())
        if not state.get("_is_growing"):
            state.pop("_table", None)
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def _as_output(matrix: Compressed) -> Any:
    """Return the kind of sparse matrix that scikit-learn's own transformers would."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return matrix.to_scipy() if wants_array else sparse.csr_matrix(matrix.to_scipy())


def _transform_part(terms: Terms, texts: Any) -> Any:
    return sparse.csr_matrix(terms.matrix(texts, n_threads=1).to_scipy())
