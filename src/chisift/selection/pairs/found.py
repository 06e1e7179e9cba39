"""The pairs that were found: their tests, their segments and their names."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Floats, Offsets, Plain
from chisift.selection.conditions import Condition

# One pair of columns: its test, its table and its most telling segment.


@dataclass(frozen=True)
class Segment:
    """The rows that have one pooled level of each column, and how common a class is among them."""

    first_level: int
    second_level: int
    label: int
    rows: int
    class_rate: float
    #: The class's rate if every column had its own effect and no more.
    expected_rate: float


@dataclass(frozen=True, eq=False)
class Pair:
    """Two columns by number, the lower first, and the test of their interaction."""

    first: int
    second: int
    #: G² against the model that has all three two-way margins.
    score: float
    df: int
    #: The larger of the score's p-value and that beyond all the columns' separate effects.
    log10_p: float
    log10_q: float
    #: The rows by pooled level of the first column, pooled level of the second, and class.
    table: Offsets
    #: The counts that the columns' separate effects predict, in the same shape.
    expected: Floats
    #: If a page would withhold some classes, what a model of the others alone expects of the
    #: table, as `Expectations.of` gives it.
    reduced_moments: Floats | None = None

    @property
    def deviances(self) -> Floats:
        """Each segment's deviance from what is expected, by pooled level of each column."""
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


# The best pairs of a table, with the names of their columns and levels.


@dataclass(frozen=True)
class PairLine:
    """One pair. Its columns go by name or, if they have none, by number."""

    first: str | int
    second: str | int
    #: What each pooled level of the first column stands for, and of the second.
    first_conditions: Sequence[Condition]
    second_conditions: Sequence[Condition]
    pair: Pair
    #: Where the rows have weights, the pair's table with each row counted once.
    unweighted: Array | None = None

    @classmethod
    def of_plain(cls, plain: Plain) -> "PairLine":
        """Undo `as_plain`."""
        first, second = (list(map(Condition.of_plain, each)) for each in plain["conditions"])
        test = plain["score"], plain["df"], plain["log10_p"], plain["log10_q"]
        one, other = plain["positions"]
        pair = Pair(one, other, *test, plain["table"], plain["expected"], plain.get("reduced"))
        return cls(plain["first"], plain["second"], first, second, pair, plain.get("unweighted"))

    def as_plain(self) -> Plain:
        """Return the line in built-in and NumPy types."""
        pair, sides = self.pair, (self.first_conditions, self.second_conditions)
        return {
            "first": self.first,
            "second": self.second,
            "conditions": [[each.as_plain() for each in side] for side in sides],
            "positions": [pair.first, pair.second],
            "score": pair.score,
            "df": pair.df,
            "log10_p": pair.log10_p,
            "log10_q": pair.log10_q,
            "table": pair.table,
            "expected": pair.expected,
            "reduced": pair.reduced_moments,
            "unweighted": self.unweighted,
        }

    @property
    def segment_name(self) -> str:
        """The most telling segment, such as ``plan = basic and tenure <= 6``."""
        segment = self.pair.segment
        first = self.first_conditions[segment.first_level]
        return f"{first.name} and {self.second_conditions[segment.second_level].name}"


@dataclass(frozen=True)
class PairList:
    """The best pairs, in order of their p-values. `chisift.Pairs` is its public face."""

    lines: list[PairLine]
    classes: list[object]
    n_rows: int
    #: The columns and terms that were searched, and the pairs of them that q allows for.
    n_columns: int
    n_tests: int
    notes: Sequence[str] = ()
    #: False for pairs that an earlier release stored, whose tests saw no other column.
    is_adjusted: bool = True

    @classmethod
    def of_plain(cls, plain: Plain) -> "PairList":
        """Undo `as_plain`."""
        sizes = plain["n_rows"], plain["n_columns"], plain["n_tests"]
        lines = list(map(PairLine.of_plain, plain["lines"]))
        return cls(lines, plain["classes"], *sizes, plain["notes"], plain.get("adjusted", False))

    def as_plain(self) -> Plain:
        """Return the list in built-in and NumPy types."""
        return {
            "lines": [line.as_plain() for line in self.lines],
            "classes": self.classes,
            "n_rows": self.n_rows,
            "n_columns": self.n_columns,
            "n_tests": self.n_tests,
            "notes": list(map(str, self.notes)),
            "adjusted": self.is_adjusted,
        }

    def remarks(self) -> list[str]:
        """Return the notes, after a caution if no pair is a finding."""
        if (10 ** self.columns()["log10_q"] < 0.05).any():
            return list(self.notes)
        caution = "No pair has q under 0.05, so separate effects and chance could give these."
        return [caution, *self.notes]

    def columns(self) -> dict[str, Array]:
        """Return the table, with a row for each pair."""
        lines, pairs = self.lines, [line.pair for line in self.lines]
        segments = [pair.segment for pair in pairs]
        return {
            "first": np.array([line.first for line in lines], object),
            "second": np.array([line.second for line in lines], object),
            "score": np.array([pair.score for pair in pairs]),
            "df": np.array([pair.df for pair in pairs], np.int64),
            "log10_p": np.array([pair.log10_p for pair in pairs]),
            "log10_q": np.array([pair.log10_q for pair in pairs]),
            "segment": np.array([line.segment_name for line in lines], object),
            "class": np.array([self.classes[each.label] for each in segments], object),
            "rows": np.array([each.rows for each in segments], np.int64),
            "class_rate": np.array([each.class_rate for each in segments]),
            "expected_rate": np.array([each.expected_rate for each in segments]),
        }
