"""Opening the pickles of the first release, which name internal modules and classes.

Those modules are stood in for, and their internal classes load as dictionaries of their fields,
which is the plain data that the second release pickled. `formats_1_and_2` takes it from there.
"""

import sys
from types import ModuleType

_MODULES = (
    *("api_text", "loading", "text.analysis", "text.terms", "strings"),
    *("estimators", "estimators.selector", "estimators.text_selector"),
    *("evaluation", "evaluation.compare", "evaluation.comparison"),
    *("counts", "counts.counts", "counts.scores", "counts.top", "strings.packed"),
    *("strings.vocabulary", "tables", "tables.cells", "tables.table"),
)
_INTERNAL = ("Analysis", "Cells", "Levels", "Strings", "Table", "Terms", "Test", "Vocabulary")


class _Fields(dict[str, object]):
    def __setstate__(self, fields: dict[str, object]) -> None:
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
