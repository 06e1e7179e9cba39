"""How the rows on each side of a class's test hang together: in groups, or by their weights."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chisift.arrays import Array, Floats
from chisift.counting.cells import Plane
from chisift.counting.table import CountTable
from chisift.stats.significance.intervals import effective_rows
from chisift.stats.significance.sparse_sums import Sparse, adding

#: What is left of a sum, as a share of it, when its own terms are taken from it again.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Clusters:
    """A table by unit, in which a class is set against a rival or else against all other rows."""

    table: CountTable
    rival: int | None

    def groups(self, c: int, columns: Array) -> dict[str, Array]:
        """Return how many groups have each of some columns: on either side, and on each of all."""
        inside, outside = self._by_group(c, self._cells[:, columns])
        found = {"groups": _n_stored(inside + outside)}
        sizes = self._by_group(c, _as_column(self.table.sizes))
        for name, sums, size in zip(("in", "out"), (inside, outside), sizes, strict=True):
            found[f"groups_{name}"] = _n_stored(sums)
            found[f"groups_{name}_all"] = np.full(len(columns), size.nnz)
        return found

    def effective_rows(self, c: int, columns: Array, a: Floats, b: Floats) -> Floats:
        """Return how many independent rows the ``a`` in the class and ``b`` outside are worth."""
        if self.table.units.groups is not None:
            inside, outside = self._by_group(c, self._cells[:, columns])
            pairs = (inside, inside), (inside, outside), (outside, outside)
            products = np.array([(one * other).sum(axis=0) for one, other in pairs])
            df = np.maximum(_n_stored(inside + outside) - 1.0, 1)
            return np.minimum(effective_rows(a, b, products, df), a + b)
        if self.table.has_sampling_weights and Plane.WEIGHTS_2 in self.table.cells.planes:
            pair = self.table.by_class().in_full().one_against(c, self.rival)
            squares = pair.cells.plane(Plane.WEIGHTS_2).to_scipy(pair.n_columns)
            aa, bb = squares[:, columns].toarray()
            return effective_rows(a, b, np.array([aa, 0 * aa, bb]))
        return a + b

    @cached_property
    def _cells(self) -> Sparse:
        """Each unit's sums, with a last column for a term that never occurs."""
        cells = self.table.in_full().cells
        plane = Plane.PRESENCE if Plane.PRESENCE in cells.planes else Plane.SUMS
        return cells.plane(plane).to_scipy(self.table.n_columns + 1)

    def _by_group(self, c: int, sums: Sparse) -> tuple[Sparse, Sparse]:
        """Add the units' sums up by group, in the class and outside it."""
        units = self.table.units
        assert units.groups is not None
        codes, n_groups = units.groups.codes, len(units.groups.names)
        is_own, is_whole = units.classes == c, np.zeros(len(units))
        is_whole[units.whole] = 1
        others = is_whole - is_own if self.rival is None else units.classes == self.rival
        inside, outside = (adding(codes, each, n_groups) @ sums for each in (is_own, others))
        if units.multilabel:
            outside = outside * (outside > _ROUNDING * inside)
        for each in (inside, outside):
            each.eliminate_zeros()
        return inside, outside


def _n_stored(sums: Sparse) -> Array:
    return np.bincount(sums.indices, minlength=sums.shape[1])


def _as_column(values: Floats) -> Sparse:
    from scipy.sparse import csr_array

    return csr_array(values[:, None])
