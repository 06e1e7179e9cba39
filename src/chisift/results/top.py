"""For each class, the features that mark it."""

from typing import TYPE_CHECKING

from chisift.arrays import Plain
from chisift.checks import public
from chisift.files.archive import FilePath
from chisift.listing.lists import Lists
from chisift.pickles import released_lists
from chisift.report.findings import Findings, quotable, required
from chisift.results.printing import Printed, printed_lists
from chisift.results.tabular import Listed, stored

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@public
class TopFeatures(Listed):
    """A table of the features that mark each class. Made by `Counts.top` and `Counts.lookup`.

    The columns are ``class, rank, feature, score, log10_p, in_class, outside``; ``top["feature"]``
    gives one as an array, and iterating gives the rows as dictionaries. ``log10_p`` is that of the
    class's own test, uncorrected. ``in_class`` and ``outside`` count the rows that have the
    feature or, for a token measure, its occurrences.
    """

    def __init__(self, lists: Lists, findings: Findings | None) -> None:
        super().__init__(lists.columns)
        self.method, self._lists, self._findings = lists.method, lists, findings

    def __getstate__(self) -> Plain:
        findings = stored(self._findings)
        return {
            "plain": dict(vars(self._lists)) | {"warnings": list(map(str, self._lists.warnings))},
            "findings": findings,
        }

    def __setstate__(self, state: Plain) -> None:
        lists = Lists(**state.get("plain") or released_lists(state))
        TopFeatures.__init__(
            self, lists, state.get("findings") and Findings.of_plain(state["findings"])
        )

    def plot(self) -> "Figure":
        """Return a Matplotlib figure with a bar chart for each class."""
        from chisift.report.plots import lists_figure

        return lists_figure(self._lists)

    def report(self, path: FilePath, texts: object = None, labels: object = None) -> None:
        """Write an HTML page. Given the counted texts and their labels, it quotes them."""
        from chisift.report.ranking import write_ranking

        write_ranking(path, required(self._findings), None, quotable(texts, labels))

    def _printed(self) -> Printed:
        return printed_lists(self._lists, self._findings)

    def _title(self) -> str:
        return f"{'Top features' if 'rank' in self._data else 'In each class,'} by {self.method}"
