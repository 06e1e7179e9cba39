"""The transformer for raw text."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from chisift import pipeline
from chisift.arrays import Array, Plain
from chisift.checks import public
from chisift.estimators.base import Choosing
from chisift.files.archive import FilePath
from chisift.files.saved import Choice, save_choice
from chisift.inputs.frames import is_dask
from chisift.inputs.matrices import Compressed
from chisift.inputs.rows import Rows
from chisift.pipeline import Options
from chisift.scoring.method import Method
from chisift.scoring.ranking import SelectionRule
from chisift.text.analyzer import Analyzer, Tokenizer
from chisift.text.matrix import Terms, as_csr


@public
class TextSelector(TransformerMixin, Choosing):  # type: ignore[misc]
    """Turn texts into a CSR matrix of the counts of the best terms, in code-point order.

    It does the work of ``CountVectorizer`` and ``SelectKBest``. The rules are those of `Selector`,
    but without one k is 1,000. The options for terms are those of `chisift.count_text`.

    Args:
        method: A measure, which brings its own default ``combine``. If both are left out, they are
            ``info_gain`` and ``"cover"``; ``"round_robin"`` for ``partial_fit``. With a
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
        control: str = SelectionRule.control,
        combine: str | None = None,
        yates: bool = False,
        exact: bool | None = None,
        min_df: float | None = None,
        max_df: float | None = None,
        ngram_range: tuple[int, int] = (1, 1),
        stop_words: str | Iterable[str] | None = None,
        lowercase: bool = True,
        strip_accents: str | None = None,
        binary: bool = False,
        analyzer: str = "word",
        token_pattern: str | None = None,
        tokenizer: Tokenizer | None = None,
        stem: str | None = None,
        emoji: bool = False,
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
        self.ngram_range = ngram_range
        self.stop_words = stop_words
        self.lowercase = lowercase
        self.strip_accents = strip_accents
        self.binary = binary
        self.analyzer = analyzer
        self.token_pattern = token_pattern
        self.tokenizer = tokenizer
        self.stem = stem
        self.emoji = emoji
        self.label_bins = label_bins
        self.related = related
        self.random_state = random_state
        self.memory_limit = memory_limit
        self.n_threads = n_threads

    def fit(
        self, X: object, y: object = None, sample_weight: object = None, given: object = None
    ) -> Self:
        """Count the terms of the texts ``X``, and choose among them."""
        self._fit(Rows(X, y, sample_weight, given))
        return self

    def fit_transform(
        self, X: object, y: object = None, sample_weight: object = None, given: object = None
    ) -> Any:
        """Fit, and return the matrix of the same texts without reading them again."""
        matrix = self._fit(Rows(X, y, sample_weight, given), keep_terms=True)
        return self.transform(X) if matrix is None else _as_output(matrix)

    def partial_fit(
        self, X: object, y: object = None, classes: object = None, sample_weight: object = None
    ) -> Self:
        """Add a batch of texts, and choose again. A batch that is refused changes nothing.

        A class may first appear in any batch, so ``classes`` is accepted and not needed.
        """
        if hasattr(self, "scores_") and not hasattr(self, "_table"):
            raise ValueError(
                "This TextSelector was saved with its chosen terms only, so partial_fit cannot add "
                "to its counts. Use partial_fit from the first batch on, and pickle it between."
            )
        self._fit(Rows(X, y, sample_weight), in_batches=True)
        return self

    def transform(self, X: object) -> Any:
        """Return a CSR matrix of shape ``(n_texts, n_terms)``; for Dask, a lazy array of them."""
        if not hasattr(self, "_terms"):  # scikit-learn's check takes as long as a short text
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

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the chosen terms, one for each column of the output."""
        check_is_fitted(self)
        return np.array(self._terms.vocabulary.strings().to_list(), object)

    @property
    def vocabulary_(self) -> dict[str, int]:
        """Each chosen term's column."""
        return {term: j for j, term in enumerate(self.get_feature_names_out())}

    def save(self, path: FilePath) -> None:
        """Write the options and the chosen terms, without pickle; `chisift.load` reads them."""
        check_is_fitted(self)
        found = (self.scores_, self.pvalues_, self.ranking_)
        save_choice(path, Choice(self.get_params(), self._terms, *found))

    def _fit(
        self, rows: Rows, keep_terms: bool = False, in_batches: bool = False
    ) -> Compressed | None:
        """Choose terms; with ``keep_terms``, return their matrix if the texts were at hand."""
        request = Method(
            self.method,
            self.combine,
            self.yates,
            self.min_df,
            self.max_df,
            related=self.related,
            random_state=self.random_state,
            memory_limit=self.memory_limit,
            n_threads=self.n_threads,
            exact=self.exact,
            conditional=rows.given is not None,
        )
        terms = Analyzer(
            self.ngram_range,
            self.stop_words,
            self.lowercase,
            self.strip_accents,
            self.binary,
            self.analyzer,
            self.token_pattern,
            self.tokenizer,
            self.stem,
            self.emoji,
        )
        if in_batches and hasattr(self, "_table"):
            terms = terms.following(self._terms.analyzer)
        lacking = "partial_fit" if in_batches else None
        rule = self._rule()
        options = Options(
            pipeline.settle(request, "text", rule, lacking), terms, label_bins=self.label_bins
        )
        counted, form = self._counted(rows, options, in_batches, keep_terms)
        selection = pipeline.choose(counted, options.request, rule, more_to_come=in_batches)
        ranking, kept, names = selection.ranking, selection.columns, counted.table.names
        assert names is not None
        found = (ranking.score[kept], ranking.pvalues(kept), np.searchsorted(kept, selection.best))
        self._adopt(Choice(self.get_params(), Terms.of(names.take(kept), terms), *found))
        self._table, self._is_growing, self._label_form = counted.table, in_batches, form
        return counted.matrix_of and counted.matrix_of(kept)

    def _adopt(self, choice: Choice) -> Self:
        self._terms, self.scores_ = choice.terms, choice.scores
        self.pvalues_, self.ranking_ = choice.pvalues, choice.ranking
        return self

    def __getstate__(self) -> Plain:
        """Leave out the counts of the whole vocabulary, unless ``partial_fit`` is under way."""
        state = super().__getstate__()
        if not state.get("_is_growing"):
            state.pop("_table", None)
        return state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        tags.transformer_tags.preserves_dtype = []
        return tags


def restored(choice: Choice) -> TextSelector:
    """Return the selector that saved a choice."""
    return TextSelector(**choice.options)._adopt(choice)


def _as_output(matrix: Compressed) -> Any:
    """Return the kind of sparse matrix that scikit-learn's own transformers would."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return as_csr(matrix, sparse.csr_array if wants_array else sparse.csr_matrix)


def _transform_part(terms: Terms, texts: object) -> sparse.csr_matrix:
    return as_csr(terms.matrix(texts, n_threads=1), sparse.csr_matrix)
