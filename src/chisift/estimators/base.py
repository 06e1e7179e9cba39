"""What the selectors share: their method and rule, counting in batches, and pickling."""

import inspect
from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any, TypeVar

from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator

from chisift import pipeline
from chisift.arrays import Plain
from chisift.counting.counts import ClassCounts
from chisift.inputs.labels import in_form, list_form
from chisift.inputs.rows import Rows
from chisift.scoring.method import Method
from chisift.sources import Features

Options = TypeVar("Options")


def sparse_output_type() -> Any:
    """Return the kind of sparse matrix that scikit-learn's own transformers would give."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array if wants_array else sparse.csr_matrix


class BaseSelector(BaseEstimator):  # type: ignore[misc]
    """An estimator whose parameters are the fields of the pipeline's option types."""

    #: The counts of the rows so far, which `partial_fit` adds to.
    _counts: ClassCounts
    #: How the first batch's lists of labels were read, and so how every later one's are.
    _label_form: int | None = None

    def _options(self, kind: type[Options], **others: Any) -> Options:
        """Return one of the option types, filled in from the parameters of the same names."""
        names = {each.name for each in fields(kind)} & set(self._get_param_names())  # type: ignore[arg-type]
        return kind(**{name: getattr(self, name) for name in names} | others)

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
        form = None if earlier is None else self._label_form
        form = list_form(y) if form is None else form
        rows = replace(rows, y=in_form(y, form))
        return pipeline.count_more(earlier, rows, features, method), form

    def __getstate__(self) -> Plain:
        from chisift.estimators.pickling import selector_state

        return selector_state(dict(super().__getstate__()))

    def __setstate__(self, state: Plain) -> None:
        """A parameter that the pickle lacks gets its default, which is the released behaviour."""
        from chisift.estimators.pickling import restored_attributes

        parameters = inspect.signature(type(self)).parameters.values()
        defaults = {
            each.name: each.default for each in parameters if each.default is not each.empty
        }
        super().__setstate__(defaults | restored_attributes(state))
