"""What the selectors share: their method and rule, counting in batches, and pickling."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from chisift import pipeline
from chisift.arrays import Floats, Plain
from chisift.counting.counts import ClassCounts
from chisift.data.labels import in_form, list_form
from chisift.data.matrices import Compressed, checked_type
from chisift.data.outputs import as_csr
from chisift.data.rows import Rows
from chisift.options import Options, ScoringOptions, picked
from chisift.pipeline.choosing import Chosen
from chisift.plan import Plan
from chisift.selection.offers import Recipe


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSelector(BaseEstimator, ScoringOptions):  # type: ignore[misc]
    """A dataclass of some groups of options, which are its parameters."""

    method: str | None = None
    label_bins: int | None = None

    def _options(self, **others: Any) -> Options:
        return picked(Options, vars(self), **others)

    def _output(self) -> str:
        """Return the container that ``set_output``, or else scikit-learn's settings, ask for."""
        chosen = getattr(self, "_sklearn_output_config", {})
        return str(chosen.get("transform") or get_config()["transform_output"])

    def _count_more(self, rows: Rows, plan: Plan) -> tuple[ClassCounts, int | None]:
        """Return the counts of a batch and those before it, and the form of their labels."""
        earlier = getattr(self, "_counts", None)
        y = list(rows.y) if isinstance(rows.y, Iterator) else rows.y
        form = None if earlier is None else getattr(self, "_label_form", None)
        form = list_form(y) if form is None else form
        rows = replace(rows, y=in_form(y, form))
        return pipeline.count_more(earlier, rows, plan), form

    def __getstate__(self) -> Plain:
        from chisift.learn.pickling import selector_state

        return selector_state(dict(super().__getstate__()))

    def __setstate__(self, state: Plain) -> None:
        """A parameter that the pickle lacks gets its default, which is the released behaviour."""
        from chisift.learn.pickling import restored_attributes

        super().__setstate__(restored_attributes(state))


@dataclass(kw_only=True, eq=False, repr=False)
class EncodingSelector(TransformerMixin, BaseSelector, auto_wrap_output_keys=None):  # type: ignore[misc, call-arg]
    """A selector whose features are not the columns of its input, and come as a sparse matrix."""

    dtype: DTypeLike = np.int64

    def _options(self, **others: Any) -> Options:
        checked_type(self.dtype)  # so that a mistake in it is told before the work of fitting
        return super()._options(**others)

    def _as_sparse(self, matrix: Compressed) -> Any:
        """Return the kind of sparse matrix that scikit-learn's own transformers would give."""
        wants_array = get_config().get("sparse_interface") == "sparray"
        return as_csr(
            matrix, sparse.csr_array if wants_array else sparse.csr_matrix, checked_type(self.dtype)
        )

    @property
    def pvalues_(self) -> Floats | None:
        """Each chosen feature's p-value, worked out when first read; ``None`` without a test."""
        check_is_fitted(self)
        return self._pvalues() if callable(self._pvalues) else self._pvalues

    def _keep(self, chosen: Chosen) -> None:
        ranking, kept = chosen.ranking, chosen.kept
        self._recipe: Any = chosen.offer.recipe(kept)
        self._pvalues: Floats | Callable[[], Floats] | None = (
            (lambda: 10 ** ranking.log10_p[kept]) if ranking.test else None
        )
        self.scores_, self.ranking_ = ranking.score[kept], chosen.ranks
        self.families_, self.notes_ = chosen.offer.families(kept), list(map(str, chosen.notes))

    def _findings(self) -> Plain:
        """Return what `fit` found, under the keys that files and pickles use."""
        found = {"scores": self.scores_, "pvalues": self.pvalues_, "ranking": self.ranking_}
        return found | {"families": self.families_, "notes": self.notes_}

    def _restore(self, recipe: Recipe, findings: Plain) -> Self:
        self._recipe, self._pvalues = recipe, findings["pvalues"]
        self.scores_, self.ranking_ = findings["scores"], findings["ranking"]
        self.families_, self.notes_ = findings["families"], findings["notes"]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.transformer_tags.preserves_dtype = True, []
        return tags
