"""Finding a few places where each listed term occurs in its class."""

import re
import unicodedata
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np

from chisift.display import printable, shortened
from chisift.inputs.documents import as_documents
from chisift.inputs.frames import arrow_column
from chisift.inputs.labels import read_labels
from chisift.inputs.rows import Rows
from chisift.strings import Strings
from chisift.text.matrix import Terms
from chisift.text.options import TermOptions

#: For a class and a term: the text before the term, the term as written, and the text after.
Passages: TypeAlias = dict[tuple[object, str], list[tuple[str, str, str]]]

_EACH, _CONTEXT = 3, 70


def find_passages(
    batches: Iterable[Rows],
    wanted: list[tuple[object, str]],
    options: TermOptions,
    n_threads: int | None,
) -> Passages:
    """Read batches of texts and labels until every pair has enough passages."""
    column_of = {term: j for j, term in enumerate(dict.fromkeys(term for _, term in wanted))}
    terms = Terms.of(Strings.of(list(column_of)), options)
    found: Passages = {pair: [] for pair in wanted}
    for batch in batches:
        texts = arrow_column(as_documents(batch.X))
        matrix, labelling = terms.matrix(texts, n_threads).to_scipy(), read_labels(batch.y)
        starts, rows = labelling.grouped
        for c, label in enumerate(labelling.classes.tolist()):
            members = rows[starts[c] : starts[c + 1]]
            holding = matrix[members].tocsc()
            for term in (term for each, term in wanted if each == label):
                run = holding.indptr[column_of[term] : column_of[term] + 2]
                holders, passages = members[holding.indices[slice(*run)]], found[label, term]
                for row in np.sort(holders)[: 4 * _EACH].tolist():
                    if len(passages) < _EACH:
                        passage = _passage(texts[row].as_py(), term, options.lowercase)
                        passages += [passage] if passage not in passages else []
        wanted = [pair for pair in wanted if len(found[pair]) < _EACH]
        if not wanted:
            break
    return found


def _passage(text: str, term: str, ignore_case: bool) -> tuple[str, str, str]:
    """Return the term in its surroundings or, if it is spelt otherwise there, the text's start."""
    text = unicodedata.normalize("NFC", text)
    words = r".{0,30}?".join(map(re.escape, term.split()))
    flags = re.DOTALL | (re.IGNORECASE if ignore_case else 0)
    match = re.search(rf"\b{words}\b", text, flags) or re.search(words, text, flags)
    start, end = match.span() if match else (0, 0)
    before = _first_words(text[max(0, start - 3 * _CONTEXT) : start][::-1])[::-1]
    after = _first_words(text[end : end + 3 * _CONTEXT])
    return printable(before), printable(_first_words(text[start:end])), printable(after)


def _first_words(text: str) -> str:
    """Return the start of a text on one line, cut between words where there are spaces."""
    return re.sub(r" \S{0,20}…$", "…", shortened(re.sub(r"\s+", " ", text), _CONTEXT))
