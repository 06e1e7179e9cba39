"""Chi-squared feature selection for text, count matrices and categorical tables.

Each name is imported when it is first used, so that nobody waits for a library they do not need.
"""

import importlib
from typing import TYPE_CHECKING, Any

from chisift.pickles import admit_released

if TYPE_CHECKING:
    from chisift.api import chi2, count, count_text, score
    from chisift.estimators.selector import Selector
    from chisift.estimators.table_selector import TableSelector
    from chisift.estimators.text_selector import TextSelector
    from chisift.evaluation.compare import compare
    from chisift.files.reading import read
    from chisift.inputs.rows import Rows
    from chisift.loading import load
    from chisift.pairing import pairs
    from chisift.results.comparison import Comparison
    from chisift.results.counts import Counts
    from chisift.results.pairs import Pairs
    from chisift.results.scores import Scores
    from chisift.results.top import TopFeatures

__version__ = "0.4.0"
__all__ = [
    "Comparison",
    "Counts",
    "Pairs",
    "Rows",
    "Scores",
    "Selector",
    "TableSelector",
    "TextSelector",
    "TopFeatures",
    "chi2",
    "compare",
    "count",
    "count_text",
    "load",
    "pairs",
    "read",
    "score",
]

#: Where each name is defined, if not in `api`.
_HOMES = {
    "Comparison": "results.comparison",
    "Counts": "results.counts",
    "Pairs": "results.pairs",
    "Rows": "inputs.rows",
    "Scores": "results.scores",
    "Selector": "estimators.selector",
    "TableSelector": "estimators.table_selector",
    "TextSelector": "estimators.text_selector",
    "TopFeatures": "results.top",
    "compare": "evaluation.compare",
    "load": "loading",
    "pairs": "pairing",
    "read": "files.reading",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'chisift' has no attribute {name!r}")
    home = importlib.import_module(f"chisift.{_HOMES.get(name, 'api')}")
    value = globals()[name] = getattr(home, name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


admit_released()
