"""The columns that are not ranked as levels: identifiers, free text and their like."""

import functools
import re
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from chisift.arrays import Array, Bytes, Flags, Floats, read_only
from chisift.data.columns.values import MOST_VALUES, Values
from chisift.data.strings import Strings
from chisift.errors import Message
from chisift.kernels import words

#: Fewer rows cannot show that a column is an identifier.
FEWEST_ROWS = 20
#: A name such as ``store_id`` makes an identifier only if a value has fewer rows on average.
FEW_ROWS_EACH = 10
#: From this length on, a run of whole numbers counts the rows wherever it starts.
LONG_RUN = 200
#: The least share of row numbers that follow the one above.
IN_STEP = 0.75
# "Copy number", "seed number" and "NO" are measurements as often as not.
_OWNERS = "account|case|client|cust|customer|member|order|passenger|patient|person|subject|user"
_IDENTIFIER_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|ssn)|id .*|rowid|({_OWNERS})(id| ?no| nr| #)"
    r"|(account|client|customer|invoice|phone|serial) number"
)
_IN_SUCH_NAMES = re.compile("id|ssn|n[oru]|#", re.IGNORECASE)


class Unranked(IntEnum):
    """Why a column is not ranked. Files store these numbers in place of its values."""

    TOO_MANY_VALUES = 0
    NEW_IN_MOST_ROWS = 1
    FREE_TEXT = 2
    ROW_NUMBERS = 3
    IDENTIFIER = 4
    RECURRING_IDENTIFIER = 5
    POINT_IN_DOUBT = 6
    DAY_IN_DOUBT = 7
    NESTED = 8
    UNIT_IN_DOUBT = 9

    def reason(self, is_withheld: bool = False) -> str:
        """Return the cause and the remedy, which quote no cell, as they are stored and sent on."""
        # These two are withheld as they are counted, and their remedies say all.
        is_lost = is_withheld and self not in (Unranked.TOO_MANY_VALUES, Unranked.NESTED)
        further = ", and count all the rows again, as its values were not stored" * is_lost
        return Message(_REASONS[self] + further, most=MOST_VALUES)


_REASONS = {
    Unranked.TOO_MANY_VALUES: (
        "it has over {most:,} different values; to rank it anyway, name it in {nominal}"
    ),
    Unranked.NEW_IN_MOST_ROWS: (
        "it is new in most rows, like an identifier; to rank it anyway, name it in {nominal}"
    ),
    Unranked.FREE_TEXT: "it is free text; to rank its words, use TableSelector or {text}",
    Unranked.ROW_NUMBERS: "it numbers the rows; to rank it anyway, name it in {numeric}",
    Unranked.IDENTIFIER: (
        "it is an identifier; to rank it anyway, name it in {nominal} or {numeric}"
    ),
    Unranked.RECURRING_IDENTIFIER: (
        "it is an identifier with a few rows a value; if those rows are related, name it in "
        "{groups}, or to rank it anyway, in {nominal}"
    ),
    Unranked.POINT_IN_DOUBT: (
        "nothing shows whether the point in its numbers marks decimals or thousands; "
        "say which with {decimal:.} or {decimal:,}"
    ),
    Unranked.DAY_IN_DOUBT: (
        "nothing shows whether the day or the month comes first in its dates; "
        "say which with {dayfirst:True} or {dayfirst:False}"
    ),
    Unranked.NESTED: "it holds lists or records; to rank what they hold, make columns of it",
    Unranked.UNIT_IN_DOUBT: (
        "only some of its numbers have a unit; if all are in that unit, name it in {numeric}"
    ),
}


def has_identifier_name(name: str) -> bool:
    """Return whether a column has a name that only an identifier would have.

    >>> [has_identifier_name(name) for name in ("customerID", "Case No.", "acid", "copy_number")]
    [True, True, False, False]
    """
    if not _IN_SUCH_NAMES.search(name):  # which is quicker, for a table of very many columns
        return False
    words = re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return bool(_IDENTIFIER_NAME.fullmatch(" ".join(words).lower()))


def most_recurring(n_rows: int, n_observed: float) -> float:
    """Return the most values that a column can have without being new in most rows.

    A table of counts is read as the ``n_observed`` rows that it stands for, unless hardly a value
    is in two of its lines.
    """
    return min(n_observed / 2, 0.95 * n_rows)


def numbers_the_rows(numbers: Floats, n_steps: float, n_rows: float, are_rounded: bool) -> bool:
    """Return whether distinct whole numbers count the rows, a few of which may be left out.

    ``n_steps`` of the rows have the number after that of the row above. Ranks, which are the same
    numbers in another order, have few such rows.
    """
    if n_steps < IN_STEP * n_rows or not (are_rounded or len(numbers) >= n_rows - 0.5):
        return False
    span = float(np.ptp(numbers)) + 1
    return 0.99 * n_rows <= span <= 1.2 * n_rows and (0 <= numbers.min() <= 2 or span >= LONG_RUN)


# Telling free text from names, codes and a few recurring answers, by all of a column's cells.

#: So few different sentences, each of them recurring, are answers to a question.
_MOST_ANSWERS = 12
#: More different cells than this are varied, however often each recurs.
_VARIED = 1000
#: So many words make a sentence. Names and addresses can have as many, but capitalise them.
_SENTENCE = 7


@dataclass(frozen=True)
class Wording:
    """How each column of some rows is worded. It adds up, so no order of the rows can change it."""

    #: A row each for the cells that hold text, and for their words, capitals and numbers.
    sums: Floats
    #: The different cells that have a word, or enough of them: column × 2³² + hash, in order.
    cells: Array
    #: The same for the cells that are sentences.
    sentences: Array

    @classmethod
    def of(cls, values: Values, n_rows: Floats, n_columns: int) -> "Wording":
        """Sum up some values, given the rows that have each."""
        at = np.flatnonzero(values.is_text & (n_rows > 0))
        if not len(at):
            return cls(np.zeros((4, n_columns)), *np.empty((2, 0), np.int64))
        texts = Strings.of_arrow(values.texts)
        counts, hashes = np.empty((4, len(texts)), np.uint8), np.empty(len(texts), np.uint32)
        words.count_words(read_only(texts.data), texts.offsets, _kinds(), counts, hashes)
        places, features = values.numbers[at].astype(np.int64), values.features[at].astype(np.int64)
        sums = [np.bincount(features, each[places] * n_rows[at], n_columns) for each in counts]
        cells, (_, n_words, n_capitals, _) = features << 32 | hashes[places], counts[:, places]
        is_sentence = n_words - n_capitals >= _SENTENCE
        return cls(np.array(sums), _enough(cells[n_words > 0]), _enough(cells[is_sentence]))

    def __add__(self, other: "Wording") -> "Wording":
        return Wording(
            self.sums + other.sums,
            _enough(np.append(self.cells, other.cells)),
            _enough(np.append(self.sentences, other.sentences)),
        )

    @property
    def has_many_sentences(self) -> Flags:
        """Which columns are free text whatever their other rows hold, which need not be read."""
        return np.bincount(self.sentences >> 32, minlength=self.sums.shape[1]) > _VARIED

    def is_free_text(self, stands_alone: bool = False, recurring: float = 0.5) -> Flags:
        """Return which columns hold sentences, or phrases that seldom recur and are not names.

        A column that ``stands_alone`` beside the labels needs fewer words to be taken for text.
        Cells recur if the different ones are at most the share ``recurring`` of their weight.
        """
        n_cells, n_words, n_capitals, n_numbers = self.sums
        n_different = np.bincount(self.cells >> 32, minlength=len(n_cells))
        recurs = n_different <= np.minimum(recurring * n_cells, _VARIED)
        if stands_alone:
            fewest = np.where(recurs, 4, 1.5)
        else:
            are_answers, are_names = n_different <= _MOST_ANSWERS, n_capitals > 0.7 * n_words
            fewest = np.select(
                [recurs & are_answers, recurs, are_names], [np.inf, 4, _SENTENCE], 2.5
            )
        # A date such as "Tue 28 May 2023" has words too.
        mean_words = n_words / np.maximum(n_cells, 1e-300)
        is_wordy = (mean_words >= fewest) & ((n_words > n_numbers) | (mean_words >= _SENTENCE))
        found: Flags = is_wordy | self.has_many_sentences
        return found


def _enough(cells: Array) -> Array:
    """Return the distinct cells, up to one more for each column than show it to be varied."""
    cells = np.sort(cells)
    cells = cells[np.diff(cells, prepend=-1) > 0]
    is_early = np.ones(len(cells), np.bool_)
    is_early[_VARIED + 1 :] = cells[_VARIED + 1 :] >> 32 != cells[: -_VARIED - 1] >> 32
    return cells[is_early]


@functools.cache
def _kinds() -> Bytes:
    """Return the kind of each character. Most scripts after Armenian have no capitals."""
    kinds = np.full(0x10000, words.LETTER, np.uint8)
    cased = np.arange(0x590, dtype=np.uint32).view("U1")
    tests = np.char.isspace, np.char.isupper, np.char.isalpha, np.char.isdecimal
    choices = words.SPACE, words.CAPITAL, words.LETTER, words.DIGIT
    kinds[: len(cased)] = np.select([test(cased) for test in tests], choices, words.OTHER)
    kinds[0x2000:0x3040] = kinds[0xFE00:0xFF21] = words.OTHER
    kinds[0x2000:0x200B] = kinds[0x3000] = words.SPACE
    # From Thai to Myanmar; Khmer; kana and Han.
    kinds[0x0E00:0x10A0] = kinds[0x1780:0x1800] = kinds[0x3040:0xA000] = words.UNSPACED
    return kinds
