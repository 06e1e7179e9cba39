"""The function for raw text."""

from collections.abc import Callable, Iterable
from typing import Any

from chisift.pipeline import count_rows
from chisift.results.counts import Counts
from chisift.scoring.request import check_frequencies
from chisift.text.counting import TextPlan, require_terms
from chisift.text.options import TermOptions


def count_text(
    texts: Any,
    labels: Any = None,
    *,
    sample_weight: Any = None,
    ngram_range: tuple[int, int] = (1, 1),
    stop_words: str | Iterable[str] | None = None,
    lowercase: bool = True,
    strip_accents: str | None = None,
    min_df: float | None = None,
    max_df: float | None = None,
    binary: bool = False,
    analyzer: str = "word",
    token_pattern: str | None = None,
    tokenizer: Callable[[str], Iterable[str]] | None = None,
    memory_limit: int | str | None = None,
    n_threads: int | None = None,
) -> Counts:
    """Read texts once into `Counts`: each term's occurrences and documents in each class.

    No document-term matrix is built, so memory follows the vocabulary and not the corpus.

    Args:
        texts: Strings, or lists of ready-made tokens: in a list, a generator, or a NumPy, pandas,
            Polars, Arrow or Dask column. A missing text is a document without terms.
        labels: A label, or a list of labels, for each text; this too may be a generator.
        sample_weight: A non-negative weight for each text.
        ngram_range: The fewest and the most words in a term, or characters for ``"char_wb"``.
        stop_words: ``"english"`` or a list of words, dropped before n-grams are made.
        lowercase: Whether to put the text in lower case.
        strip_accents: ``"unicode"`` drops accents; ``"ascii"`` then drops all that is not ASCII.
        min_df: When scoring, set aside terms in fewer documents; a float is a share of them.
        max_df: Likewise, in more documents.
        binary: Count a term once in a document, however often it occurs.
        analyzer: ``"word"``, or ``"char_wb"`` for runs of characters within words.
        token_pattern: A regular expression for a token, in place of the rules in docs/text.md.
        tokenizer: A function from a text to its tokens, likewise. Both are much slower.
        memory_limit: Bytes, or a size such as ``"2GB"``, past which a growing vocabulary raises
            `MemoryError`. By default, half of the memory.
        n_threads: By default, all the cores that the process may use.

    >>> counts = count_text(["Late goal!", "A late vote"], ["sport", "news"], ngram_range=(1, 2))
    >>> counts.features.tolist()
    ['goal', 'late', 'late goal', 'late vote', 'vote']
    """
    analysis = TermOptions.of(locals())
    check_frequencies(min_df, max_df)
    plan = TextPlan(
        analysis, min_df=min_df, max_df=max_df, memory_limit=memory_limit, n_threads=n_threads
    )
    return Counts(require_terms(count_rows(plan, texts, labels, sample_weight)))
