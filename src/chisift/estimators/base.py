"""What the selectors share: their method and rule, counting in batches, and pickling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator

from chisift import pipeline
from chisift.arrays import Plain
from chisift.counting.counts import ClassCounts
from chisift.inputs.labels import in_form, list_form
from chisift.inputs.rows import Rows
from chisift.options import Options, ScoringOptions, picked
from chisift.plan import Plan


def sparse_output_type() -> Any:
    """Return the kind of sparse matrix that scikit-learn's own transformers would give."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array if wants_array else sparse.csr_matrix


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSelector(BaseEstimator, ScoringOptions):  # type: ignore[misc]
    """A dataclass of some groups of options, which are its parameters."""

    method: str | None = None
    label_bins: int | None = None

    def _options(self, **others: Any) -> Options:
        return picked(Options, vars(self), **others)

    def _count_more(self, rows: Rows, plan: Plan) -> tuple[ClassCounts, int | None]:
        """Return the counts of a batch and those before it, and the form of their labels."""
        earlier = getattr(self, "_counts", None)
        y = list(rows.y) if isinstance(rows.y, Iterator) else rows.y
        form = None if earlier is None else getattr(self, "_label_form", None)
        form = list_form(y) if form is None else form
        rows = replace(rows, y=in_form(y, form))
        return pipeline.count_more(earlier, rows, plan), form

    def __getstate__(self) -> Plain:
        from chisift.estimators.pickling import selector_state

        return selector_state(dict(super().__getstate__()))

    def __setstate__(self, state: Plain) -> None:
        """A parameter that the pickle lacks gets its default, which is the released behaviour."""
        from chisift.estimators.pickling import restored_attributes

        super().__setstate__(restored_attributes(state))
