"""Telling free text from names, codes and a few recurring answers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from chisift.columns.cells import Kind, matches, read_cells
from chisift.columns.encoding import arrow_columns
from chisift.inputs.frames import is_a
from chisift.inputs.matrices import take_columns, take_rows

# From Thai to Myanmar, Khmer, kana and Han: scripts without spaces, where two letters count as a
# word. Elsewhere, a word is known by its first letter.
_WORD = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff]{2}|(?<!\S)\W?[^\W\d_]")
#: The rows that are looked at, spread over the column, and the characters of each.
_ROWS, _CHARACTERS = 500, 200
#: So few different sentences, each of them recurring, are answers to a question.
_MOST_ANSWERS = 12


def free_text_columns(frame: Any) -> list[int]:
    """Return the positions of a frame's columns that hold free text."""
    if not frame.shape[0]:
        return []
    candidates = np.arange(frame.shape[1])
    if is_a(frame, "pandas", "DataFrame"):
        candidates = np.flatnonzero([dtype.kind in "OUT" for dtype in frame.dtypes])
    rows = np.unique(np.linspace(0, frame.shape[0] - 1, _ROWS).astype(np.int64))
    sample = (
        arrow_columns(take_rows(take_columns(frame, candidates), rows)) if len(candidates) else []
    )
    found = []
    for j, column in zip(candidates.tolist(), sample, strict=True):
        if "string" in str(column.type) and not pa.types.is_nested(column.type):
            # Most columns of a very wide table are ruled out by one cell: a number, or a word.
            if len(sample) > _ROWS and re.fullmatch("[!-~]+", column[0].as_py() or ""):
                continue
            # Several words need a space, or a script that has none.
            if not matches(column.cast(pa.large_string()), "[^!-~]").any():
                continue
            if is_free_text(column.to_pylist(), stands_alone=frame.shape[1] == 1):
                found.append(j)
    return found


def is_free_text(cells: Sequence[str | None], stands_alone: bool = False) -> bool:
    """Return whether cells are sentences, or phrases that seldom recur and are not names.

    A column that ``stands_alone`` beside the labels needs fewer words to be taken for text.
    """
    texts = [cell[:_CHARACTERS] for cell in cells if cell and not cell.isspace()]
    words = [word for text in texts for word in _WORD.findall(text)]
    if not words:
        return False
    mean_words, n_different = len(words) / len(texts), len(set(texts))
    if 2 * n_different <= len(texts):
        is_text = mean_words >= 4 and (stands_alone or n_different > _MOST_ANSWERS)
    elif stands_alone:
        is_text = mean_words >= 1.5
    else:
        are_names = sum(word[-1].isupper() for word in words) > 0.7 * len(words)
        is_text = mean_words >= (7 if are_names else 2.5)
    if not is_text or mean_words >= 7:
        return is_text
    # A date such as "Tue 28 May 2023" has words too.
    return bool((read_cells(pa.array(texts)).kinds == Kind.TEXT).mean() > 0.5)
