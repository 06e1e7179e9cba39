"""What the selectors share: their method and rule, counting in batches, and pickling."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator

from chisift import pipeline
from chisift.arrays import Plain
from chisift.counting.counts import ClassCounts
from chisift.inputs.labels import in_form, list_form
from chisift.inputs.rows import Rows
from chisift.options import ScoringOptions, picked
from chisift.scoring.method import Method
from chisift.sources import Features

Options = TypeVar("Options")


def sparse_output_type() -> Any:
    """Return the kind of sparse matrix that scikit-learn's own transformers would give."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array if wants_array else sparse.csr_matrix


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSelector(BaseEstimator, ScoringOptions):  # type: ignore[misc]
    """A dataclass of some groups of options, which are its parameters."""

    method: str | None = None
    label_bins: int | None = None

    def _options(self, kind: type[Options], **others: Any) -> Options:
        """Return one of the option types, filled in from the parameters of the same names."""
        return picked(kind, self.get_params(deep=False), **others)

    def _method(self, rows: Rows) -> Method:
        design = {"conditional": rows.given is not None, "grouped": rows.groups is not None}
        return self._options(Method, name=self.method, missing=None, **design)

    def _count_more(
        self, rows: Rows, features: Features, method: Method
    ) -> tuple[ClassCounts, int | None]:
        """Return the counts of a batch and those before it, and the form of their labels."""
        method.refuse_without_rows("partial_fit")
        earlier = getattr(self, "_counts", None)
        y = list(rows.y) if isinstance(rows.y, Iterator) else rows.y
        form = None if earlier is None else getattr(self, "_label_form", None)
        form = list_form(y) if form is None else form
        rows = replace(rows, y=in_form(y, form))
        return pipeline.count_more(earlier, rows, features, method), form

    def __getstate__(self) -> Plain:
        from chisift.estimators.pickling import selector_state

        return selector_state(dict(super().__getstate__()))

    def __setstate__(self, state: Plain) -> None:
        """A parameter that the pickle lacks gets its default, which is the released behaviour."""
        from chisift.estimators.pickling import restored_attributes

        super().__setstate__(restored_attributes(state))
