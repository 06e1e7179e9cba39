"""What there is to choose from: a matrix's or a table's columns, or terms.

`candidates` has the third kind of offer.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from chisift.arrays import Array
from chisift.counting.counts import ClassCounts
from chisift.counting.families import family_members, in_name_order
from chisift.data.matrices import Compressed
from chisift.text.analyzer import Analyzer
from chisift.text.matrix import Terms


class Recipe(Protocol):
    """Makes the chosen features of new rows."""

    @property
    def names(self) -> list[str]: ...

    def matrix(self, X: Any, n_threads: int | None) -> Compressed: ...


@dataclass(frozen=True)
class Offer:
    """The features of some counts, as they are."""

    #: The counts, and perhaps the rows, of all that is offered.
    counts: ClassCounts
    #: What the reader should know, such as which columns offer nothing.
    notes: Sequence[str] = ()

    def in_order(self, features: Array) -> Array:
        """Return some features in the order in which they are given out."""
        return np.sort(features)

    def matrix(self, kept: Array) -> Compressed:
        """Return some features of the rows that were counted."""
        assert self.counts.data is not None, "the plan must keep the rows"
        return self.counts.data.blocks[0].matrix_of(kept)

    def recipe(self, kept: Array) -> Recipe | None:
        """Return what makes some features of new rows, unless they are simply its columns."""
        return None

    def families(self, kept: Array) -> dict[str, list[str]]:
        """Return the commonest members of each of some features that is a family of words."""
        return {}


@dataclass(frozen=True, kw_only=True)
class TermOffer(Offer):
    """The terms of a text, and any families of them."""

    analyzer: Analyzer

    def in_order(self, features: Array) -> Array:
        return in_name_order(self.counts.table, features)

    def recipe(self, kept: Array) -> Terms:
        assert self.counts.table.names is not None
        return Terms.of(self.counts.table.names.take(kept), self.analyzer, self.families(kept))

    def families(self, kept: Array) -> dict[str, list[str]]:
        return family_members(self.counts.table, kept)
