"""Opening the pickles of release 0.1.0, which name internal modules and classes.

Those modules are stood in for, and their internal classes load as dictionaries of their fields,
which is the plain data that pickles hold now.
"""

import sys
from types import ModuleType
from typing import Any, TypeAlias

Plain: TypeAlias = dict[str, Any]

_MODULES = (
    *("api_text", "loading", "evaluation.comparison", "text.analysis", "text.terms"),
    *("counts", "counts.counts", "counts.scores", "counts.top", "strings.packed"),
    *("strings.vocabulary", "tables", "tables.cells", "tables.table"),
)
_INTERNAL = ("Analysis", "Cells", "Levels", "Strings", "Table", "Terms", "Test", "Vocabulary")
_RENAMED = {"_names": "names", "_occurs": "tested", "_test": "test", "_turns": "order"}


class _Fields(dict[str, object]):
    def __setstate__(self, fields: Plain) -> None:
        self.update(fields)

    @staticmethod
    def of(strings: "_Fields") -> "_Fields":
        """A vocabulary was pickled as a call of ``Vocabulary.of`` on its strings."""
        return strings


class _Released(ModuleType):
    def __getattr__(self, name: str) -> object:
        package = sys.modules["chisift"]
        if name not in (*_INTERNAL, *package.__all__):
            raise AttributeError(name)
        return _Fields if name in _INTERNAL else getattr(package, name)


def admit_released() -> None:
    """Let `pickle` find the modules of that release."""
    for name in _MODULES:
        sys.modules.setdefault(f"chisift.{name}", _Released(f"chisift.{name}"))


def released_ranking(scores: Plain) -> Plain:
    """Turn the state of that release's `Scores` into a plain ranking."""
    kept = {name: scores[name] for name in ("method", "combine", "score", "eligible")}
    renamed = {new: scores[old] for old, new in _RENAMED.items()}
    return kept | renamed | {"n_threads": scores["_n_threads"]}


def released_lists(top: Plain) -> Plain:
    """Turn the state of that release's `TopFeatures` into plain lists."""
    columns, margins = top["_data"], top["_margins"]
    a, b, labels = columns["in_class"], columns["outside"], columns["class"].tolist()
    sizes, rests = ([margins[label][side] for label in labels] for side in (0, 1))
    marks = {"absent": a * rests < b * sizes, "rough": a < 0, "at": columns["rank"] * 0}
    return {"method": top["method"], "columns": columns, "margins": margins} | marks
