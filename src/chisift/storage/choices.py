"""A fitted `TextSelector` in an archive."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.arrays import Array, Floats
from chisift.storage.archive import Archive, FilePath, require, write_archive
from chisift.strings.vocabulary import Vocabulary
from chisift.text.analysis import Analysis
from chisift.text.terms import Terms


@dataclass(frozen=True)
class Choice:
    """A selector's options, and the terms that it chose."""

    options: dict[str, Any]
    terms: Terms
    scores: Floats
    pvalues: Floats | None
    ranking: Array


def save_choice(path: FilePath, choice: Choice) -> None:
    """Write a choice."""
    if choice.terms.analysis.tokenizer is not None or choice.options["tokenizer"] is not None:
        raise ValueError(
            "A tokenizer function cannot be saved without pickle. Use token_pattern, give the "
            "selector lists of ready-made tokens, or pickle it."
        )
    stop_words = choice.options["stop_words"]
    if stop_words is not None and not isinstance(stop_words, str):
        stop_words = list(stop_words)
    header = {
        "content": "text_selector",
        "options": choice.options | {"stop_words": stop_words},
        "settings": choice.terms.analysis.settings,
        "n_features": len(choice.scores),
        "has_pvalues": choice.pvalues is not None,
    }
    members = {
        "names": choice.terms.vocabulary.strings(),
        "scores": choice.scores,
        "pvalues": choice.pvalues,
        "ranking": choice.ranking.astype(np.uint32),
    }
    write_archive(path, header, members)


def read_choice(archive: Archive) -> Choice:
    """Return the choice that `save_choice` wrote."""
    header, n = archive.header, archive.header["n_features"]
    vocabulary = Vocabulary.of(archive.strings("names", n))
    require(len(vocabulary) == n, "the list of terms")
    return Choice(
        header["options"] | {"ngram_range": tuple(header["options"]["ngram_range"])},
        Terms(vocabulary, Analysis.of(header["settings"])),
        archive.array("scores", "float64", n),
        archive.counts("pvalues", n) if header["has_pvalues"] else None,
        archive.codes("ranking", n, n).astype(np.int64),
    )
