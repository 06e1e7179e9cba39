"""Documents in any container, checked and cut into pieces of bounded size."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np

from chisift.arrays import offsets_of
from chisift.data.frames import (
    arrow_column,
    columns_of,
    is_a,
    is_column,
    is_frame,
    is_missing,
    is_sparse,
)
from chisift.data.strings import OVERHEAD, Strings, runs_of
from chisift.errors import DataError
from chisift.kernels.runtime.resources import steps


@dataclass(frozen=True)
class Tokens:
    """Documents that come as lists of ready-made tokens."""

    rows: list[list[str]]

    def __len__(self) -> int:
        return len(self.rows)


#: A column or a stream of documents, in the user's own container.
Documents: TypeAlias = Any
#: Some documents: in UTF-8, as strings, or as tokens.
Piece: TypeAlias = Strings | list[str] | Tokens

#: The size of a piece, in characters. A document counts for `OVERHEAD` more than it has.
PIECE = 1 << 18
#: A batch is so many pieces; and so many times more if they are only views of the user's texts.
_PIECES_A_BATCH, _MORE_VIEWS = 128, 32
_ROWS_CONVERTED = 1 << 16


def as_documents(texts: Documents) -> Documents:
    """Return the one column of documents that ``texts`` holds."""
    if isinstance(texts, str | bytes):
        raise ValueError(
            f"Expected a list of texts, but got a single {type(texts).__name__}. "
            "Put it in a list: [text]."
        )
    is_ordered = isinstance(texts, Iterable) and not isinstance(texts, Mapping | set)
    if is_sparse(texts) or not (is_ordered or is_frame(texts) or is_column(texts)):
        raise ValueError(f"Expected a list of texts, but got a {type(texts).__name__}.")
    if is_frame(texts) or (isinstance(texts, np.ndarray) and texts.ndim != 1):
        if tuple(texts.shape[1:]) != (1,):
            raise ValueError(
                f"Expected one column of texts, but got the shape {tuple(texts.shape)}. "
                "Choose a column; for a matrix of numbers, use chisift.count or Selector."
            )
        return columns_of(texts)[0] if is_frame(texts) else texts[:, 0]
    return texts


def known_length(documents: Documents) -> int | None:
    """Return the number of documents, unless they come from a stream."""
    return len(documents) if isinstance(documents, Sized) else None


def batches(documents: Documents, smaller: int = 1) -> Iterator[list[Piece]]:
    """Yield the pieces that are held in memory together, so many times smaller than usual.

    A stream is read only as needed.
    """
    is_listed = isinstance(documents, list | tuple) or (
        isinstance(documents, Sized) and str(getattr(documents, "dtype", "")) == "object"
    )
    is_arrow = _holds_arrow(documents)
    read = _arrow_pieces if is_arrow else _listed_pieces if is_listed else _python_pieces
    pieces = read(documents, max(PIECE // max(smaller, 1), 1))
    are_views = _is_plain_arrow(documents) if is_arrow else is_listed
    while batch := list(itertools.islice(pieces, _PIECES_A_BATCH * _MORE_VIEWS**are_views)):
        yield batch


def _holds_arrow(documents: Documents) -> bool:
    return (
        is_a(documents, "pyarrow", "Array", "ChunkedArray")
        or (is_a(documents, "polars", "Series") and str(documents.dtype) != "Object")
        or getattr(getattr(documents, "dtype", None), "storage", None) == "pyarrow"
    )


def _is_plain_arrow(column: Documents) -> bool:
    """Return whether a column that holds Arrow's strings is read where it lies."""
    if is_a(column, "polars", "Series"):
        return False
    column = column if hasattr(column, "null_count") else arrow_column(column)
    return str(column.type) in ("string", "large_string") and not column.null_count


def _arrow_pieces(column: Documents, size: int) -> Iterator[Piece]:
    import pyarrow as pa

    sliceable: Documents = getattr(column, "array", column)
    done = 0
    for rows in steps(len(column), _ROWS_CONVERTED):
        for chunk in arrow_column(sliceable[rows]).chunks:
            if chunk.type not in (pa.string(), pa.large_string()):
                yield from _python_pieces(chunk.to_pylist(), size, done)
            elif len(chunk):
                yield from Strings.of_arrow(
                    chunk.fill_null("") if chunk.null_count else chunk
                ).runs(size)
            done += len(chunk)


def _listed_pieces(documents: Iterable[object], size: int) -> Iterator[Piece]:
    """Do `_python_pieces` for objects that are in memory, without a loop if all are strings."""
    objects, done = iter(documents), 0
    while some := cast(list[str], list(itertools.islice(objects, _ROWS_CONVERTED))):
        try:
            lengths = np.fromiter(map(str.__len__, some), np.int64, len(some))
        except TypeError:
            yield from _python_pieces(some, size, done)
        else:
            yield from (some[run] for run in runs_of(offsets_of(lengths), size))
        done += len(some)


def _python_pieces(documents: Iterable[object], limit: int, first_row: int = 0) -> Iterator[Piece]:
    piece: list[str | list[str]] = []
    size = 0
    for document in documents:
        if type(document) is not str:
            document = _checked(document, first_row + len(piece))
            size += OVERHEAD * len(document)
        piece.append(document)
        size += len(document) + OVERHEAD
        if size >= limit:
            yield _as_piece(piece)
            piece, size, first_row = [], 0, first_row + len(piece)
    if piece:
        yield _as_piece(piece)


def _as_piece(documents: list[str | list[str]]) -> Piece:
    if list not in map(type, documents):
        return cast(list[str], documents)
    if any(document and isinstance(document, str) for document in documents):
        raise ValueError("Some documents are strings and some are lists. Make them alike.")
    return Tokens([document if isinstance(document, list) else [] for document in documents])


def _checked(document: object, row: int) -> str | list[str]:
    if isinstance(document, str):
        return str.__str__(document)
    if is_missing(document):
        return ""
    if isinstance(document, list | tuple | np.ndarray):
        wrong = [token for token in document if not isinstance(token, str)]
        if not wrong:
            return list(document)
        document = wrong[0]
    if isinstance(document, bytes | bytearray):
        raise DataError("Got bytes, not text,", "Decode them first: text.decode('utf-8').", row)
    remedy = "Give strings, or lists of tokens; for numbers, use chisift.count or Selector."
    raise DataError(f"Got the {type(document).__name__} {document!r:.40}, not text,", remedy, row)
