"""For each class, the features that mark it."""

from typing import TYPE_CHECKING

from chisift.arrays import Plain
from chisift.checks import public
from chisift.listing.lists import Lists
from chisift.pipeline import Analysis
from chisift.results.printing import Printed, printed_lists
from chisift.results.tabular import Listed, Reported

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@public
class TopFeatures(Reported, Listed):
    """A table of the features that mark each class. Made by `Counts.top` and `Counts.lookup`.

    The columns are ``class, rank, feature, score, log10_p, in_class, outside``; ``top["feature"]``
    gives one as an array, and iterating gives the rows as dictionaries. ``log10_p`` is that of the
    class's own test, with no correction for the number of features. ``in_class`` and ``outside``
    count the rows that have the feature or, for a token measure, its occurrences.

    The levels of a table also have ``rows``, the class's share of them (``class_rate``) and of the
    other rows (``rest_rate``), ``lift``, and ``woe``, the weight of evidence.

    Attributes
    ----------
    method : str
        The measure's name.
    """

    _found: Lists

    def __init__(self, lists: Lists, analysis: Analysis | None) -> None:
        super().__init__(lists.columns)
        self.method, self._found, self._analysis = lists.method, lists, analysis

    def __getstate__(self) -> Plain:
        from chisift.results.pickling import lists_state

        return lists_state(self._found, self._analysis)

    def __setstate__(self, state: Plain) -> None:
        from chisift.results.pickling import restored_lists

        TopFeatures.__init__(self, *restored_lists(state))

    def plot(self) -> "Figure":
        """Return a Matplotlib figure with a bar chart for each class."""
        from chisift.report.plots import lists_figure

        return lists_figure(self._found)

    def _printed(self) -> Printed:
        return printed_lists(self._found, self._analysis)

    def _title(self) -> str:
        return f"{'Top features' if 'rank' in self._data else 'In each class,'} by {self.method}"
