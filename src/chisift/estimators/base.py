"""What both selectors share: their rule, and pickling as plain data."""

import inspect

from sklearn.base import BaseEstimator

from chisift.arrays import Plain
from chisift.counting.table import Table
from chisift.files.saved import unpickled_table
from chisift.scoring.ranking import Ranking, Rule
from chisift.text.matrix import Terms

#: The attributes that pickles hold as plain data, and the way back.
_PLAIN = {"_table": unpickled_table, "_ranking": Ranking.of_plain, "_terms": Terms.of_plain}


class Choosing(BaseEstimator):  # type: ignore[misc]
    """An estimator with a rule, and with the table of its rows once it has been fitted."""

    _table: Table

    def _rule(self) -> Rule:
        return Rule(self.k, self.percentile, self.threshold, self.alpha, self.control)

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
