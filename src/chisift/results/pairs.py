"""The pairs of columns that matter together."""

from typing import TYPE_CHECKING, Any

from chisift.arrays import Plain
from chisift.errors import public, whole_number
from chisift.files.formats import FilePath
from chisift.results.printed import Printed
from chisift.results.tabular import Listed
from chisift.selection.pairs.found import PairList

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: The columns that people are shown. A segment names both of the pair's.
_SHOWN = (
    *("segment", "class", "rows", "class_rate", "expected_rate"),
    *("score", "df", "log10_p", "log10_q"),
)


@public
class Pairs(Listed):
    """A table of the pairs that interact most, in order of p. Made by `chisift.pairs`.

    ``first`` and ``second`` are the columns. ``score`` and ``df`` are G² of their interaction.
    ``log10_p`` allows for the separate effects of the other columns too, and ``log10_q`` for all
    the pairs that were tested. ``segment`` is where a ``class`` most surely exceeds what the
    separate effects predict: ``class_rate`` is its share of the segment's ``rows``, and
    ``expected_rate`` is that prediction.

    ``pairs["first"]`` gives a column as an array, and iterating gives the rows as dictionaries.
    """

    def __init__(self, found: PairList) -> None:
        super().__init__(found.columns())
        self._found = found

    def __getstate__(self) -> Plain:
        return self._found.as_plain()

    def __setstate__(self, state: Plain) -> None:
        Pairs.__init__(self, PairList.of_plain(state))

    @property
    def n_tests(self) -> int:
        """The number of pairs that were tested."""
        return self._found.n_tests

    @property
    def notes(self) -> list[str]:
        """What is printed below the table: what was left out, and the size of any shortlist."""
        return list(map(str, self._found.notes))

    def plot(self, n: int = 4, *, ax: Any = None) -> "Figure":
        """Draw a heat map of rates for each of the best ``n`` pairs, and return the figure.

        Given a Matplotlib Axes or several as ``ax``, it draws as many pairs as those have room for.
        """
        from chisift.results.plots.pairs import pairs_figure

        return pairs_figure(self._found, whole_number("n", n, least=1), ax)

    def report(self, path: FilePath) -> None:
        """Write an HTML page with the table, and a heat map of rates for each pair."""
        from chisift.results.report.pairs import write_pairs

        write_pairs(path, self._found)

    def _printed(self) -> Printed:
        return printed_pairs(self._found)

    def _title(self) -> str:
        return (
            f"The best {len(self):,} of {self.n_tests:,} pairs, by the p-value of their interaction"
        )


def printed_pairs(found: PairList) -> Printed:
    """Show pairs, and say so if none of them is a finding."""
    every = found.columns()
    columns = {name: every[name] for name in _SHOWN}
    return Printed(columns, -columns["log10_p"], found.remarks())
