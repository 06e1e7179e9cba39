"""Documents as a matrix of the counts of their terms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.inputs.documents import as_documents, batches
from chisift.inputs.matrices import Compressed
from chisift.runtime.resources import thread_count
from chisift.strings import Vocabulary
from chisift.text.encoder import Encoder
from chisift.text.options import TermOptions
from chisift.text.rows import Encoded, count_matrix


@dataclass(frozen=True)
class Terms:
    """Terms numbered as columns, and the rules that find them."""

    vocabulary: Vocabulary
    analysis: TermOptions

    def matrix(self, texts: Any, n_threads: int | None) -> Compressed:
        """Return how often each term occurs in each text."""
        encoder, parts = Encoder(self.analysis, self.vocabulary.find, n_threads), list[Encoded]()
        for pieces in batches(as_documents(texts)):
            parts += encoder.encode(pieces)
        columns = np.arange(len(self.vocabulary), dtype=np.uint32)
        threads = thread_count(n_threads, sum(len(part.numbers) for part in parts))
        return count_matrix(parts, columns, len(columns), self.analysis.binary, threads)
