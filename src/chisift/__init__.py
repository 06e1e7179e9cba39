"""Chi-squared feature selection for text, count matrices and categorical tables.

Each name is imported when it is first used, so that nobody waits for a library they do not need.
"""

import importlib
from typing import TYPE_CHECKING, Any

from chisift.files.stored.released_pickles import admit_released

if TYPE_CHECKING:
    from chisift.api import chi2, count, count_text, load, pairs, score
    from chisift.data.rows import Rows
    from chisift.files.reading import read
    from chisift.learn.compare.contest import compare
    from chisift.learn.selector import Selector
    from chisift.learn.table_selector import TableSelector
    from chisift.learn.text_selector import TextSelector
    from chisift.results.comparison import Comparison
    from chisift.results.counts import Counts
    from chisift.results.pairs import Pairs
    from chisift.results.scores import Scores, TopFeatures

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
    "Rows": "data.rows",
    "Scores": "results.scores",
    "Selector": "learn.selector",
    "TableSelector": "learn.table_selector",
    "TextSelector": "learn.text_selector",
    "TopFeatures": "results.scores",
    "compare": "learn.compare.contest",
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
