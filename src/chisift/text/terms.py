"""A fixed list of terms, counted in new documents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.inputs.matrices import Compressed
from chisift.runtime.threads import thread_count
from chisift.strings.vocabulary import Vocabulary
from chisift.text.analysis import Analysis
from chisift.text.documents import as_documents, batches
from chisift.text.encoder import Encoder
from chisift.text.rows import Rows, count_matrix


@dataclass(frozen=True)
class Terms:
    """Terms numbered as columns, and the rules that find them."""

    vocabulary: Vocabulary
    analysis: Analysis

    def matrix(self, texts: Any, n_threads: int | None) -> Compressed:
        """Return how often each term occurs in each text."""
        encoder, parts = Encoder(self.analysis, self.vocabulary.find, n_threads), list[Rows]()
        for pieces in batches(as_documents(texts)):
            parts += encoder.encode(pieces)
        columns = np.arange(len(self.vocabulary), dtype=np.uint32)
        threads = thread_count(n_threads, sum(len(part.numbers) for part in parts))
        return count_matrix(parts, columns, len(columns), self.analysis.binary, threads)
