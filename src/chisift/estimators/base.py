"""What both selectors share: their rule, counting in batches, and pickling as plain data."""

import inspect
from collections.abc import Iterator
from dataclasses import replace

from sklearn.base import BaseEstimator

from chisift import pipeline
from chisift.arrays import Plain
from chisift.counting.plan import Pass
from chisift.counting.table import Table
from chisift.errors import UsageError
from chisift.files.saved import unpickled_table
from chisift.inputs.labels import in_form, list_form
from chisift.inputs.rows import Rows
from chisift.pipeline import Options
from chisift.scoring.ranking import Ranking, SelectionRule
from chisift.text.matrix import Terms

#: The attributes that pickles hold as plain data, and the way back.
_PLAIN = {"_table": unpickled_table, "_ranking": Ranking.of_plain, "_terms": Terms.of_plain}


class Choosing(BaseEstimator):  # type: ignore[misc]
    """An estimator with a rule, and with the table of its rows once it has been fitted."""

    _table: Table
    #: How the first batch's lists of labels were read, and so how every later one's are.
    _label_form: int | None = None

    def _rule(self) -> SelectionRule:
        return SelectionRule(self.k, self.percentile, self.threshold, self.alpha, self.control)

    def _counted(
        self, rows: Rows, options: Options, in_batches: bool, keep_terms: bool = False
    ) -> tuple[Pass, int | None]:
        """Count rows, in addition to the earlier batches; also return the form of their labels."""
        earlier = getattr(self, "_table", None) if in_batches else None
        if in_batches and options.label_bins is not None:
            raise UsageError(
                "{label_bins} needs all the labels at once, which partial_fit does not have. "
                "Cut them into classes first, at edges of your choice."
            )
        y = list(rows.y) if in_batches and isinstance(rows.y, Iterator) else rows.y
        form = None if earlier is None else self._label_form
        form = list_form(y) if form is None else form
        rows = replace(rows, y=in_form(y, form))
        return pipeline.count(rows, options, keep_terms=keep_terms, earlier=earlier), form

    def __getstate__(self) -> Plain:
        state = dict(super().__getstate__())
        return state | {name: state[name].as_plain() for name in state if name in _PLAIN}

    def __setstate__(self, state: Plain) -> None:
        """An argument that the pickle lacks gets its default, which is the released behaviour."""
        arguments = inspect.signature(type(self)).parameters.values()
        defaults = {each.name: each.default for each in arguments if each.default is not each.empty}
        if "_scores" in state:  # of release 0.1.0
            state["_ranking"] = state.pop("_scores").__getstate__()["plain"]
        parts = {name: _PLAIN[name](state[name]) for name in state if name in _PLAIN}
        super().__setstate__(defaults | state | parts)
