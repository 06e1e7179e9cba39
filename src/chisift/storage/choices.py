"""A fitted `TextSelector` in an archive."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.arrays import Array, Floats
from chisift.storage.archive import MOST_FEATURES, Archive, FilePath, require, write_archive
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
        stop_words = sorted(stop_words) if isinstance(stop_words, Set) else list(stop_words)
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
    header, n = archive.header, archive.number("n_features", 0, MOST_FEATURES)
    scores, ranking = archive.array("scores", "float64", n), archive.codes("ranking", n, n)
    pvalues = archive.counts("pvalues", n) if archive.flag("has_pvalues") else None
    require(not np.isnan(scores).any(), "scores")
    require(pvalues is None or (pvalues <= 1).all(), "pvalues")
    require(len(np.unique(ranking)) == n, "ranking")
    require(header["settings"].keys() == Analysis().settings.keys(), "settings")
    require(header["options"]["tokenizer"] is None, "the tokenizer")
    return Choice(
        header["options"] | {"ngram_range": tuple(header["options"]["ngram_range"])},
        Terms(Vocabulary.of(archive.terms("names", n)), Analysis.of(header["settings"])),
        scores,
        pvalues,
        ranking.astype(np.int64),
    )
