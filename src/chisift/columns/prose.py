"""Telling free text from names, codes and a few recurring answers, by all of a column's cells."""

import functools
from dataclasses import dataclass

import numpy as np

from chisift.arrays import Array, Bytes, Flags, Floats, read_only
from chisift.columns.values import Values
from chisift.kernels import words
from chisift.strings import Strings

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
