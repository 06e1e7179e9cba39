"""Chi-squared feature selection for text, count matrices and categorical tables.

Each name is imported when it is first used, so that nobody waits for a library they do not need.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chisift.api import chi2, count, score
    from chisift.api_text import count_text
    from chisift.estimators.selector import Selector
    from chisift.estimators.text_selector import TextSelector
    from chisift.evaluation.compare import compare
    from chisift.loading import load
    from chisift.results.comparison import Comparison
    from chisift.results.counts import Counts
    from chisift.results.scores import Scores
    from chisift.results.top import TopFeatures

__version__ = "0.1.0"
__all__ = [
    "Comparison",
    "Counts",
    "Scores",
    "Selector",
    "TextSelector",
    "TopFeatures",
    "chi2",
    "compare",
    "count",
    "count_text",
    "load",
    "score",
]

_HOMES = {
    "Comparison": "results.comparison",
    "Counts": "results.counts",
    "Scores": "results.scores",
    "Selector": "estimators.selector",
    "TextSelector": "estimators.text_selector",
    "TopFeatures": "results.top",
    "chi2": "api",
    "compare": "evaluation.compare",
    "count": "api",
    "count_text": "api_text",
    "load": "loading",
    "score": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'chisift' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"chisift.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
