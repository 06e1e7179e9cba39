"""The spellings behind stems. All are kept, as a rare one may be the commonest of a sum."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Codes, Floats, Plain, own
from chisift.data.strings import Strings, Vocabulary, in_order
from chisift.kernels.strings import ABSENT


@dataclass(frozen=True)
class Forms:
    """Distinct terms as they were before stemming, in any order."""

    names: Strings
    #: The feature that each became, and the weight of its occurrences.
    feature_indices: Codes
    counts: Floats

    @classmethod
    def of_plain(cls, plain: Plain) -> "Forms":
        """Undo `as_plain`."""
        return cls(Strings.of_plain(plain["names"]), own(plain["owners"]), own(plain["counts"]))

    def as_plain(self) -> Plain:
        """Return the forms in built-in and NumPy types."""
        return {
            "names": self.names.as_plain(),
            "owners": self.feature_indices,
            "counts": self.counts,
        }

    def in_order(self) -> "Forms":
        """Return them in code-point order, which does not depend on how threads took turns."""
        names, places = in_order(self.names, np.arange(len(self.names)))
        feature_indices, counts = np.empty_like(self.feature_indices), np.empty_like(self.counts)
        feature_indices[places], counts[places] = self.feature_indices, self.counts
        return Forms(names, feature_indices, counts)

    def moved(self, move: Array | None) -> "Forms":
        """Return them once feature j has gone to ``move[j]``, without those that are `ABSENT`."""
        if move is None:
            return self
        features = move.take(self.feature_indices).astype(np.uint32, copy=False)
        kept = np.flatnonzero(features != ABSENT)
        return Forms(self.names.take(kept), features[kept], self.counts[kept])

    def commonest(self, features: Array, stems: Array) -> Array:
        """Return each feature's commonest form; of equals, the first in code-point order."""
        rivals = np.flatnonzero(np.isin(self.feature_indices, features))
        _, places = in_order(self.names, rivals)
        counts = self.counts[rivals].astype(np.float32)  # so that the order of sums breaks no tie
        rivals = rivals[np.lexsort((places[rivals], -counts))]
        feature_indices, firsts = np.unique(self.feature_indices[rivals], return_index=True)
        best = dict(zip(feature_indices.tolist(), self.names.to_list(rivals[firsts]), strict=True))
        return np.array(list(map(best.get, features.tolist(), stems)), object)


def added_forms(parts: Sequence[Forms | None], moves: Sequence[Array | None]) -> Forms | None:
    """Add the forms of tables whose feature j has gone to ``move[j]``, stayed, or is `ABSENT`."""
    found = [part.moved(move) for part, move in zip(parts, moves, strict=True) if part is not None]
    if len(found) < 2:
        return found[0] if found else None
    names = Vocabulary()
    numbers = [names.number(part.names.spans()) for part in found]
    feature_indices, counts = np.empty(len(names), np.uint32), np.zeros(len(names))
    for part, places in zip(found, numbers, strict=True):
        feature_indices[places] = part.feature_indices
        counts[places] += part.counts
    return Forms(names.strings(), feature_indices, counts)
