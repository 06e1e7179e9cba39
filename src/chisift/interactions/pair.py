"""One pair of columns: its test, its table and its most telling segment."""

from dataclasses import dataclass

import numpy as np

from chisift.arrays import Floats, Offsets


@dataclass(frozen=True)
class Segment:
    """The rows that have one pooled level of each column, and how common a class is among them."""

    first_level: int
    second_level: int
    label: int
    rows: int
    class_rate: float
    #: The class's rate if each column had its own effect and no more.
    expected_rate: float


@dataclass(frozen=True, eq=False)
class Pair:
    """Two columns by number, the lower first, and the test of their interaction."""

    first: int
    second: int
    #: G² against the model that has all three two-way margins.
    score: float
    df: int
    log10_p: float
    log10_q: float
    #: The rows by pooled level of the first column, pooled level of the second, and class.
    table: Offsets
    #: The counts that the model fits, in the same shape.
    expected: Floats

    @property
    def deviances(self) -> Floats:
        """Each segment's part of the score, by pooled level of the first and second columns."""
        from scipy.special import kl_div

        return np.asarray(2 * kl_div(self.table, self.expected).sum(axis=2))

    @property
    def segment(self) -> Segment:
        """The segment where a class most exceeds its expected count, by binomial deviance.

        Of two classes, one's excess is the other's lack, so only the rarer is looked at.
        """
        from scipy.special import kl_div

        rows = self.table.sum(axis=2, keepdims=True)
        # Rounding could leave the other classes no room, and the deviance infinite.
        others = np.maximum(rows - self.expected, 1e-12)
        deviance = kl_div(self.table, self.expected) + kl_div(rows - self.table, others)
        signed = np.where(rows > 0, np.copysign(deviance, self.table - self.expected), -np.inf)
        sizes = self.table.sum(axis=(0, 1))
        if np.count_nonzero(sizes) == 2:
            signed[:, :, sizes.argmax()] = -np.inf
        i, j, k = map(int, np.unravel_index(signed.argmax(), signed.shape))
        n = int(rows[i, j, 0])
        return Segment(i, j, k, n, int(self.table[i, j, k]) / n, float(self.expected[i, j, k]) / n)
