"""The distinct values of columns, in a form that adds up over batches in bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array, Bytes, Codes, Flags, Floats, Plain, own
from chisift.data.classes import group
from chisift.data.columns.cells import DAY, MOST_EXACT, Kind, Meanings, read_cells, spell
from chisift.data.columns.notation import has_magnitude
from chisift.data.strings import Strings

#: A column keeps this many different values exactly, so that codes such as postcodes stay apart.
MOST_VALUES = 1 << 17
#: Past that, or past this many with fractions, its numbers are rounded until this many are left.
MOST_ROUNDED = 1 << 14
#: Rounding joins at most one part in so many of a column's weight: as it is counted, and as it is
#: scored. The margin lets batches that differ in their share of a cluster add as one pass would.
COUNTED_PARTS, SCORED_PARTS = 512, 128


@dataclass(frozen=True)
class Values:
    """Typed values, each of one column. For `Kind.TEXT`, the number is a position in ``texts``."""

    features: Codes
    kinds: Bytes
    numbers: Floats
    texts: pa.Array = field(default_factory=lambda: pa.array([], pa.large_string()))

    @classmethod
    def of_numbers(cls, features: Array, kind: int, numbers: Array) -> "Values":
        """Return values of one kind, where NaN is the missing value."""
        missing, numbers = np.flatnonzero(np.isnan(numbers)), numbers.astype(np.float64)
        kinds = np.full(len(numbers), kind, np.uint8)
        kinds[missing], numbers[missing] = Kind.MISSING, 0.0
        return cls(features.astype(np.uint32), kinds, numbers)

    @classmethod
    def of_texts(cls, features: Array, texts: pa.Array, positions: Array) -> "Values":
        """Return the values ``texts[positions]``, where null is the missing value."""
        is_null = texts.is_null().to_numpy(zero_copy_only=False)[positions]
        values = cls.of_numbers(features, Kind.TEXT, np.where(is_null, np.nan, positions))
        return replace(values, texts=texts.cast(pa.large_string()).fill_null(""))

    @classmethod
    def stack(cls, parts: Sequence["Values"]) -> "Values":
        """Put values one after another."""
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(len(part.texts) for part in parts)])
        numbers = [
            part.numbers + first * part.is_text if len(part.texts) else part.numbers
            for part, first in zip(parts, firsts, strict=False)
        ]
        return cls(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.kinds for part in parts]),
            np.concatenate(numbers),
            pa.concat_arrays([part.texts for part in parts]),
        )

    @classmethod
    def of_plain(cls, plain: Plain) -> "Values":
        """Undo `as_plain`."""
        texts = pa.array(Strings.of_plain(plain["texts"]).to_list(), pa.large_string())
        return cls(own(plain["features"]), own(plain["kinds"]), own(plain["numbers"]), texts)

    def as_plain(self) -> Plain:
        """Return the values in built-in and NumPy types."""
        arrays = {"features": self.features, "kinds": self.kinds, "numbers": self.numbers}
        return arrays | {"texts": Strings.of_arrow(self.texts).as_plain()}

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, at: Array | slice) -> "Values":
        return Values(self.features[at], self.kinds[at], self.numbers[at], self.texts)

    @cached_property
    def is_text(self) -> Flags:
        return self.is_a(Kind.TEXT)

    def is_a(self, kind: Kind) -> Flags:
        """Return which values are of a kind."""
        found: Flags = self.kinds == np.uint8(kind)
        return found

    @cached_property
    def is_quantity(self) -> Flags:
        """Which values are numbers, dates, times or durations."""
        found: Flags = self.kinds <= np.uint8(Kind.DURATION)
        return found

    def count(self, which: Flags, n_features: int) -> Array:
        """Return how many of each column's values are marked."""
        return np.bincount(self.features[which], minlength=n_features)

    def spelt(self) -> pa.Array:
        """Return the values as text, with null for the missing value."""
        is_whole = self.is_a(Kind.NUMBER) & (np.abs(self.numbers) < MOST_EXACT)
        is_whole &= self.numbers == np.floor(self.numbers)  # which Arrow writes many times as fast
        wholes, at = np.flatnonzero(is_whole), np.flatnonzero(self.is_quantity & ~is_whole)
        others = list(map(spell, self.kinds[at].tolist(), self.numbers[at].tolist()))
        positions = np.where(self.is_text, self.numbers, -1).astype(np.int64)
        positions[np.append(wholes, at)] = len(self.texts) + np.arange(len(wholes) + len(at))
        digits = pa.array(self.numbers[wholes].astype(np.int64)).cast(pa.large_string())
        texts = pa.concat_arrays([self.texts, digits, pa.array(others, pa.large_string())])
        return texts.take(pa.array(positions, mask=positions < 0))

    @cached_property
    def cells(self) -> Meanings:
        """What each value means, with its text read as a number or a date where it is one."""
        if not len(at := np.flatnonzero(self.is_text)):
            return Meanings(self.kinds, self.numbers, np.zeros(len(self), np.uint8))
        found, positions = read_cells(self.texts), self.numbers[at].astype(np.int64)
        kinds, numbers, units = (
            self.kinds.copy(),
            self.numbers.copy(),
            np.zeros(len(self), np.int32),
        )
        kinds[at], numbers[at] = found.kinds[positions], found.numbers[positions]
        units[at] = found.units[positions]
        return Meanings(kinds, numbers, units, found.unit_names)

    def distinct(self) -> tuple["Values", Array]:
        """Return the distinct values in order of column, kind and size, and where each one went.

        Texts are in code-point order, so nothing depends on the order of the rows.
        """
        values = self._with_sorted_texts()
        runs = values.features.astype(np.int64) * len(Kind) + values.kinds
        steps, numbers = np.diff(runs), values.numbers
        if ((steps > 0) | ((steps == 0) & (numbers[1:] > numbers[:-1]))).all():
            return values, np.arange(len(values))
        is_sorted = ((steps > 0) | ((steps == 0) & (numbers[1:] >= numbers[:-1]))).all()
        order = np.arange(len(values)) if is_sorted else np.argsort(numbers)
        if not is_sorted and steps.any():
            order = order[np.argsort(values.kinds[order], kind="stable")]
            places = values.features[order] - values.features.min()
            order = order[group(places, int(places.max()) + 1)[1]]
        runs, numbers = runs[order], numbers[order]
        is_new = np.append(True, (runs[1:] != runs[:-1]) | (numbers[1:] != numbers[:-1]))
        moves = np.empty(len(order), np.int64)
        moves[order] = np.cumsum(is_new) - 1
        return values[order[is_new]], moves

    def _with_sorted_texts(self) -> "Values":
        """Keep each text once, and only if it is in use."""
        if not len(self.texts):
            return self
        positions, is_used = (
            self.numbers[self.is_text].astype(np.int64),
            np.zeros(len(self.texts), bool),
        )
        is_used[positions] = True
        encoded = self.texts.filter(is_used).dictionary_encode()
        order = pc.sort_indices(encoded.dictionary).to_numpy()
        ranks, numbers = np.argsort(order)[encoded.indices.to_numpy()], self.numbers.copy()
        numbers[self.is_text] = ranks[(np.cumsum(is_used) - 1)[positions]]
        return replace(self, numbers=numbers, texts=encoded.dictionary.take(order))


def rounded(numbers: Floats, n_bits: Array | int) -> Floats:
    """Round towards zero by clearing the lowest bits, which keeps the numbers' order."""
    shift = np.asarray(n_bits, np.uint64)
    return (numbers.view(np.uint64) >> shift << shift).view(np.float64)


def outermost(numbers: Floats, n_bits: Array | int) -> Floats:
    """Return the numbers farthest from zero that are `rounded` as these are."""
    low_bits = (np.uint64(1) << np.asarray(n_bits, np.uint64)) - np.uint64(1)
    found: Floats = (numbers.view(np.uint64) | low_bits).view(np.float64)
    np.copyto(found, numbers, where=np.isinf(numbers))
    return found


def bits_to_drop(numbers: Floats, at_least: int = 0) -> int:
    """Return the fewest bits whose loss leaves few enough different numbers.

    More numbers never need fewer bits. So a batch is never rounded further than the whole column
    would be, and the bits depend on the set of values alone. The numbers are sorted, any NaN last.
    """
    numbers = numbers[: np.searchsorted(numbers, np.nan)]
    if (n_values := 1 + np.count_nonzero(numbers[1:] != numbers[:-1])) <= MOST_ROUNDED:
        return at_least
    if not at_least and n_values <= MOST_VALUES and (numbers == np.floor(numbers)).all():
        return 0
    # Neighbours fall together once the highest bit in which they differ is dropped.
    keys = (numbers + 0.0).view(np.uint64)
    differences = keys[1:] ^ keys[:-1]
    differences.partition(-MOST_ROUNDED)
    return max(int(differences[-MOST_ROUNDED]).bit_length(), at_least)


def weight_of_a_part(weights: Floats, n_parts: int) -> float:
    """Divide the weight of distinct values into equal parts, where no value fills more than one.

    So a column that is nearly all zeros is divided as finely as its other values alone would be.

    >>> round(weight_of_a_part(np.array([900.0, 2, 2, 2, 2]), 3), 6)
    4.0
    """
    total = float(weights.sum())
    has_ties = weights.max(initial=0) * n_parts > total
    heaviest = np.sort(weights)[:-n_parts:-1] if has_ties else weights[:0]
    left = total - np.append(0, np.cumsum(heaviest))
    # Sums of weights that are equal may differ in their last digits.
    return max(float((left / (n_parts - np.arange(len(left)))).min()), 0) * (1 + 1e-9)


def _runs(numbers: Floats, weights: Floats | None) -> tuple[Array, Array, Floats]:
    """Return where each run of equal numbers begins, its length and its weight."""
    firsts = np.flatnonzero(np.append(True, numbers[1:] != numbers[:-1]))
    lengths = np.diff(firsts, append=len(numbers))
    return firsts, lengths, lengths / 1 if weights is None else np.add.reduceat(weights, firsts)


def _bits_of_each(
    numbers: Floats, weights: Floats | None, n_bits: int, n_parts: int
) -> Array | int:
    """Return how many bits, up to ``n_bits``, each of some sorted numbers may lose.

    Where rounding would join more than a part of the weight, the numbers keep a further bit, and so
    on. A tight cluster thus keeps its shape, and a value that fills a part keeps every digit.
    """
    if not (n_bits and len(numbers)):
        return 0
    coarse, part = rounded(numbers, n_bits), len(numbers) // n_parts
    if weights is None:
        is_crowded = (coarse[part:] == coarse[: len(coarse) - part]).any()
    else:
        is_crowded = _runs(coarse, weights)[2].max() * n_parts > weights.sum()
    if not is_crowded:
        return n_bits
    firsts, repeats, weights = _runs(numbers, weights)
    numbers, most = numbers[firsts], weight_of_a_part(weights, n_parts)
    bits, at = np.full(len(numbers), n_bits, np.uint8), np.arange(len(numbers))
    while n_bits and len(at):
        _, lengths, joined = _runs(rounded(numbers[at], n_bits), weights[at])
        n_bits -= 1
        bits[at[np.repeat(joined > most, lengths)]] = 0
        at = at[np.repeat((joined > most) & (lengths > 1), lengths)]
        bits[at] = n_bits
    return np.repeat(bits, repeats)


def as_scored(numbers: Floats, weights: Floats | None, n_bits: int) -> Floats:
    """Round one column's sorted numbers for scoring, each to the greatest that it is joined with.

    A bin's edge then holds for the rows' own numbers, however finely each part was counted.
    """
    bits = _bits_of_each(numbers, weights, n_bits, SCORED_PARTS)
    low = rounded(numbers, bits)
    positive = slice(int(np.searchsorted(low, 0, "right")), None)
    low[positive] = outermost(low[positive], bits if isinstance(bits, int) else bits[positive])
    return low


def as_counted(numbers: Floats, weights: Floats | None, n_bits: int) -> Floats:
    """Round one column's sorted numbers for counts that add, towards zero."""
    return rounded(numbers, _bits_of_each(numbers, weights, n_bits, COUNTED_PARTS))


def condensed(
    values: Values,
    weigh: Callable[[], Floats],
    dropped_bits: Bytes,
    may_round: Flags,
    rounding: Callable[[Floats, Floats, int], Floats] = as_counted,
) -> tuple[Values, Bytes]:
    """Bound the number of each column's values, which must be `Values.distinct`.

    ``weigh`` gives their weights, which only a column that is rounded needs.
    Return what each value becomes, and the most bits that each column's numbers have now lost.
    """
    starts = np.searchsorted(values.features, np.arange(len(may_round) + 1))
    is_large = may_round & ((np.diff(starts) > MOST_ROUNDED) | (dropped_bits > 0))
    if not is_large.any():
        return values, dropped_bits
    kinds, numbers, dropped_bits = values.kinds.copy(), values.numbers.copy(), dropped_bits.copy()
    weights = weigh()
    for j in np.flatnonzero(is_large).tolist():
        run = slice(starts[j], starts[j + 1])
        column, n_bits = values[run], int(dropped_bits[j])
        if n_bits or len(column) > MOST_VALUES:
            column, n_bits = _without_spellings(column), max(n_bits, 1)
        at = np.flatnonzero(column.is_quantity)
        at = at[np.argsort(column.numbers[at], kind="stable")]
        dropped_bits[j] = n_bits = bits_to_drop(column.numbers[at], n_bits)
        kinds[run], numbers[run] = column.kinds, column.numbers
        numbers[run][at] = rounding(column.numbers[at], weights[run][at], n_bits)
        # Rounding must not move a date in doubt to another day, which may mean another month.
        at = np.flatnonzero(column.is_a(Kind.DAY_IN_DOUBT))
        midnights = column.numbers[at] - column.numbers[at] % DAY
        numbers[run][at] = numbers[run][at].clip(midnights, midnights + DAY - 1)
    return replace(values, kinds=kinds, numbers=numbers), dropped_bits


def _without_spellings(column: Values) -> Values:
    """Replace one column's text by what it means, or by `Kind.WITHHELD` if too much is left."""
    if not column.is_text.any():
        return column
    at = np.flatnonzero(column.is_text)
    cells = read_cells(column.texts.take(column.numbers[at].astype(np.int64)))
    is_read = (cells.kinds <= Kind.DURATION) & ~has_magnitude(cells)
    units, examples = np.unique(cells.units, return_index=True)
    is_read[examples[units > 0]] = False  # one cell of each unit stays, to show if they are mixed
    kinds, numbers = column.kinds.copy(), column.numbers.copy()
    kinds[at[is_read]], numbers[at[is_read]] = cells.kinds[is_read], cells.numbers[is_read]
    if np.count_nonzero(~is_read) > MOST_VALUES or column.is_a(Kind.WITHHELD).any():
        kinds[at[~is_read]], numbers[at[~is_read]] = Kind.WITHHELD, 0.0  # for too many values
    return replace(column, kinds=kinds, numbers=numbers)
