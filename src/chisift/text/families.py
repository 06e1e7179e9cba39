"""Families of words: all the words that begin with the same letters, written ``refund*``.

Unlike a stem, a family needs no language, and the labels choose its length. Adding every family
to a matrix would triple its entries, so the promising ones are shortlisted from the counts.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from chisift.arrays import Array, Codes, Floats, Offsets, offsets_of, ranges_of, read_only
from chisift.data.matrices import Compressed
from chisift.data.strings import Spans, Strings, Vocabulary
from chisift.errors import UsageError
from chisift.kernels.strings import ABSENT
from chisift.kernels.text import append_families, score_families, shared_letters
from chisift.text.analyzer import Analyzer
from chisift.text.encoded import EncodedTexts

#: The least and the most characters in a prefix.
_SHORTEST, _LONGEST = 3, 8
#: The size of the shortlist. In cross-validation on training rows, a longer one gained nothing.
_SHORTLISTED = 4000

if TYPE_CHECKING:
    from chisift.counting.cells import Cells


def check_families(analyzer: Analyzer) -> None:
    """Raise if the terms of an analyzer include no single words, which families are made of."""
    if analyzer.analyzer == "char_wb":
        raise UsageError("{families} has no meaning for {analyzer:char_wb}. Leave it out.")
    if analyzer.ngram_range[0] > 1:
        raise UsageError("{families} are made of single words. Start {ngram_range} at 1.")


@dataclass(frozen=True)
class Families:
    """Some families of a vocabulary's words, in the order of their prefixes.

    Attributes
    ----------
    names : Strings
        Each prefix, followed by ``*``. No name is also a term of the vocabulary.
    """

    names: Strings
    _terms: Strings
    _doc_freq: Floats
    #: The terms that are single words, and each family's first and last but one among them.
    _words: Codes
    _bounds: Offsets
    _binary: bool

    def __len__(self) -> int:
        return len(self.names)

    def members(self, family: int, n: int = 5) -> list[str]:
        """Return the ``n`` words of a family that are in the most documents, commonest first."""
        members = self._words[slice(*self._bounds[family])]
        return self._terms.to_list(members[np.argsort(-self._doc_freq[members], kind="stable")[:n]])

    def appended_to(self, matrix: Compressed) -> Compressed:
        """Return the vocabulary's CSR matrix of counts, followed by a column for each family."""
        assert matrix.by_row
        assert matrix.data is not None
        n_rows, n_terms = matrix.shape
        sizes = self._bounds[:, 1] - self._bounds[:, 0]
        members = self._words[ranges_of(self._bounds[:, 0], sizes)]
        families = np.repeat(np.arange(len(self), dtype=np.uint32), sizes)
        families = families[np.argsort(members, kind="stable")]
        n_families = np.bincount(members, minlength=n_terms)
        room = len(matrix.indices) + int(n_families.astype(np.uint8).take(matrix.indices).sum())
        indptr = np.zeros(n_rows + 1, np.int64)
        indices, data = np.empty(room, np.uint32), np.empty(room, matrix.data.dtype)
        source = matrix.indptr, read_only(matrix.indices), read_only(matrix.data)
        places = np.full(len(self), -1, np.int64)
        append_families(
            *source, offsets_of(n_families), families, places, indptr[1:], indices, data
        )
        if self._binary:
            data[:] = 1
        shape = n_rows, n_terms + len(self)
        return Compressed(indptr, indices[: indptr[-1]], data[: indptr[-1]], shape)


def shortlist_families(
    terms: Strings, cells: "Cells", sizes: Floats, analyzer: Analyzer, *, multilabel: bool = False
) -> Families:
    """Return the families that mark some class better than any one of their words does.

    Prefixes that have the same words are one family, named by the longest. A single word is none.
    N-grams belong to no family. With stems, a family's members are stems.

    Parameters
    ----------
    terms
        The vocabulary, in code-point order.
    cells, sizes
        The document frequencies of the terms in each class, and each class's weight.
    analyzer
        What found the terms.
    multilabel
        Whether classes overlap. Then the last row of ``cells`` and of ``sizes`` is the total.
    """
    check_families(analyzer)
    assert cells.doc_freq is not None
    n_classes = len(sizes) - multilabel
    whole = cells.rows(n_classes, n_classes + 1) if multilabel else cells
    total = float(sizes[-1] if multilabel else sizes.sum())
    doc_freq = np.bincount(whole.columns, whole.doc_freq, len(terms)).astype(np.float64, copy=False)

    words = np.flatnonzero(~_have_spaces(terms.spans())).astype(np.uint32)
    bounds, lengths, parents, innermost = _all_families(terms, words)
    reached = np.append(0, np.cumsum(doc_freq[words]))
    totals = doc_freq, reached[bounds[:, 1]] - reached[bounds[:, 0]]
    gains, *scratch = np.zeros((3, len(bounds)))
    met = np.empty(len(bounds) + 1, np.uint32)
    for c in np.flatnonzero((sizes[:n_classes] > 0) & (sizes[:n_classes] < total)).tolist():
        own = slice(cells.starts[c], cells.starts[c + 1])
        counts = read_only(cells.columns[own]), read_only(cells.doc_freq[own]), float(sizes[c])
        score_families(*counts, total, *totals, innermost, parents, *scratch, met, gains)

    best = np.flatnonzero(gains > 0)
    # Single precision, so that the order in which weights were summed breaks no tie.
    best = best[np.argsort(-gains[best].astype(np.float32), kind="stable")[:_SHORTLISTED]]
    best = best[np.lexsort((lengths[best], bounds[best, 0]))]
    first_words = terms.to_list(words[bounds[best, 0]])
    names = [f"{word[:n]}*" for word, n in zip(first_words, lengths[best].tolist(), strict=True)]
    # A user's tokenizer may have made a token with a family's very name. The token keeps it. And
    # a prefix that ends in * is left out, as it would match the name of a shorter family.
    tokens = set(terms.to_list(words[terms.data[terms.offsets[words + 1] - 1] == ord("*")]))
    is_free = np.array([name not in tokens and name[-2] != "*" for name in names], np.bool_)
    free = Strings.of(names).take(np.flatnonzero(is_free))
    return Families(free, terms, doc_freq, words, bounds[best[is_free]], analyzer.binary)


def _all_families(terms: Strings, words: Codes) -> tuple[Offsets, Array, Codes, Codes]:
    """Return each family's bounds, prefix length and parent, and each term's innermost family."""
    shared = np.zeros(len(words) + 1, np.uint8)
    shared_letters(read_only(terms.data), terms.offsets, words, _LONGEST, shared)
    innermost = np.full(len(words), ABSENT, np.uint32)
    all_bounds, lengths, parents, n_families = [], [], [], 0
    for length in range(_SHORTEST, _LONGEST + 1):
        # A run of words that share this many letters starts one word before `shared` rises.
        is_shared = shared >= length
        bounds = np.flatnonzero(is_shared[1:] != is_shared[:-1]).reshape(-1, 2) + np.array([0, 1])
        # If all its words share more, the run is the family of a longer prefix.
        n_before = np.searchsorted(np.flatnonzero(shared == length), bounds + np.array([1, 0]))
        bounds = bounds[n_before[:, 1] > n_before[:, 0]]
        parents.append(innermost[bounds[:, 0]])
        sizes, numbers = bounds[:, 1] - bounds[:, 0], n_families + np.arange(len(bounds))
        innermost[ranges_of(bounds[:, 0], sizes)] = np.repeat(numbers, sizes)
        all_bounds.append(bounds)
        lengths.append(np.full(len(bounds), length))
        n_families += len(bounds)
    of_terms = np.full(len(terms), ABSENT, np.uint32)
    of_terms[words] = innermost
    return np.concatenate(all_bounds), np.concatenate(lengths), np.concatenate(parents), of_terms


class FamilyMatcher:
    """Finds the columns that a term counts in: its own, and those of the chosen families.

    A term's longest match settles all its other columns. So terms are numbered by that one column,
    as they are without families, and `expanded` adds the rest.
    """

    def __init__(self, vocabulary: Vocabulary, prefixes: Iterable[str]) -> None:
        names = vocabulary.strings().to_list()
        self._vocabulary, self._column_of = vocabulary, {name: j for j, name in enumerate(names)}
        self._families: Mapping[str, int] = {
            each: self._column_of[f"{each}*"] for each in prefixes if f"{each}*" in self._column_of
        }
        self._lengths = sorted(set(map(len, self._families)))
        self._prefixes = Vocabulary.of(Strings.of(list(self._families)))
        self._family_columns = np.array(list(self._families.values()), np.uint32)
        columns = list(map(self.columns, names))
        self._starts = offsets_of(np.array(list(map(len, columns)), np.int64))
        self._columns = np.array([j for each in columns for j in each], np.uint32)

    def columns(self, term: str) -> set[int]:
        """Return the columns of one term."""
        found = [self._column_of.get(term)]
        if " " not in term:
            found += (self._families.get(term[:n]) for n in self._lengths)
        return {column for column in found if column is not None}

    def longest_match(self, terms: Spans) -> Codes:
        """Return each term's own column, or else that of its longest prefix, or `ABSENT`."""
        columns, lengths = self._vocabulary.find(terms), terms.lengths
        left = np.flatnonzero((columns == ABSENT) & ~_have_spaces(terms))
        for n_bytes in np.unique(self._prefixes.strings().lengths).tolist():
            left = left[lengths[left] >= n_bytes]
            starts = terms.bounds[left, 0]
            found = self._prefixes.find(
                Spans(terms.text, np.column_stack([starts, starts + n_bytes]))
            )
            columns[left[found != ABSENT]] = self._family_columns[found[found != ABSENT]]
        return columns

    def expanded(self, rows: EncodedTexts) -> EncodedTexts:
        """Replace each longest match with all its columns."""
        sizes = np.diff(self._starts)[rows.numbers]
        numbers = self._columns[ranges_of(self._starts[rows.numbers], sizes)]
        return EncodedTexts(offsets_of(sizes)[rows.indptr], numbers)


def _have_spaces(terms: Spans) -> Array:
    spaces = np.flatnonzero(terms.text == ord(" "))
    if not len(spaces):
        return np.zeros(len(terms), np.bool_)
    n_before = np.searchsorted(spaces, terms.bounds)
    return np.asarray(n_before[:, 1] > n_before[:, 0])
