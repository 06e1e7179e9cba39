"""The chosen features of a few rows, in plain Python. Arrow's set-up would take far longer."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from chisift.data.columns.new_cells import CellReader, Reading, Training
from chisift.data.frames import is_missing
from chisift.data.matrices import Compressed
from chisift.data.outputs import matrix_of_counts
from chisift.selection.conditions import Condition
from chisift.text.matrix import Terms

#: Beyond so many rows, or characters of free text, whole columns are read more quickly.
MOST_ROWS, _MOST_TEXT = 100, 50_000


class _Column:
    """The conditions on one column, each with its place among the factors."""

    def __init__(self, training: Training, conditions: Mapping[int, Condition]) -> None:
        self.reader, self._places = CellReader(training), defaultdict[str | None, list[int]](list)
        quantity = int(training.types.quantities[0])
        self._ranges = [
            (place, *each.bounds, *each.twins(quantity))
            for place, each in conditions.items()
            if each.bounds[0] <= each.bounds[1]
        ]
        self._negated = {place for place, each in conditions.items() if each.is_negated}
        for place, each in conditions.items():
            for level in each.levels:
                self._places[level].append(place)

    def met_by(self, x: Reading) -> Sequence[int]:
        if isinstance(x, float):
            found: Sequence[int] = [
                place
                for place, low, high, also, but_not in self._ranges
                if (low <= x <= high or x == also) and x != but_not
            ]
        else:
            found = self._places.get(x, ())
        return list(self._negated.symmetric_difference(found)) if self._negated else found


class FewRows:
    """Makes features of ``factors``, as `indicators.factors_of` numbers them."""

    def __init__(
        self,
        training: Training,
        conditions: Sequence[Condition],
        texts: Sequence[Terms],
        factors: Sequence[Sequence[int]],
    ) -> None:
        by_column = defaultdict[int, dict[int, Condition]](dict)
        for place, each in enumerate(conditions):
            by_column[each.column][place] = each
        self._columns = [
            _Column(training.of_column(i), own) for i, own in enumerate(by_column.values())
        ]
        self._texts, first = list[tuple[Terms, int]](), len(conditions)
        for terms in texts:
            self._texts.append((terms, first))
            first += len(terms.vocabulary)
        self._alone = {each[0]: j for j, each in enumerate(factors) if len(each) == 1}
        self._segments = [(j, each) for j, each in enumerate(factors) if len(each) > 1]
        self._n_features = len(factors)

    def matrix(self, columns: Sequence[Sequence[Any]], n_rows: int) -> Compressed | None:
        """Take the conditions' columns and then the texts. Give ``None`` if those do not suit."""
        rows, of_texts = [dict[int, int]() for _ in range(n_rows)], columns[len(self._columns) :]
        texts = [["" if is_missing(cell) else cell for cell in cells] for cells in of_texts]
        sizes = (len(each) if type(each) is str else _MOST_TEXT for own in texts for each in own)
        if sum(sizes) >= _MOST_TEXT:
            return None
        for column, cells in zip(self._columns, columns, strict=False):
            for row, reading in zip(rows, column.reader.read(cells), strict=True):
                for place in column.met_by(reading):
                    row[place] = 1
        for (terms, first), cells in zip(self._texts, texts, strict=True):
            for row, text in zip(rows, cells, strict=True):
                row.update((first + j, n) for j, n in terms.counts_in(text).items())
        return matrix_of_counts(map(self._features, rows), self._n_features)

    def _features(self, factors: Mapping[int, int]) -> dict[int, int]:
        alone = self._alone
        found = {alone[place]: n for place, n in factors.items() if place in alone}
        for j, places in self._segments:
            if all(
                (place in factors) if place >= 0 else (~place not in factors) for place in places
            ):
                found[j] = 1
        return dict(sorted(found.items()))
