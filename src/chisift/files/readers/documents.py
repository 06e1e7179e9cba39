"""Corpora without columns: a file or a folder for each class, and fastText's lines."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import pyarrow as pa

from chisift.files.readers import limits
from chisift.files.readers.dataset import ReadOptions, Style
from chisift.files.readers.sources import InputFile, Source

# fastText splits words at ASCII white space only, so a no-break space is part of a label.
# The look back comes second because a pattern that starts with plain text is found far faster.
_LABEL = re.compile(r"__label__(?<!\S__label__)(\S+)\s*", re.ASCII)

#: A text and its labels.
_Document = tuple[str, tuple[str, ...]]


class _Corpus(Source):
    text_columns = ("text",)
    label_column = "label"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.columns = ["text", "label"]

    def _batches(self, documents: Iterable[_Document], several: bool = False) -> Iterator[pa.Table]:
        batch, size = [], 0
        for document in documents:
            batch.append(document)
            size += len(document[0]) + 64
            if size >= limits.BATCH_BYTES:
                yield self._table(batch, several)
                batch, size = [], 0
        if batch:
            yield self._table(batch, several)

    def _table(self, batch: list[_Document], several: bool) -> pa.Table:
        texts, labels = zip(*batch, strict=True)
        if several:
            column = pa.array(labels, pa.list_(pa.string()))
        else:
            column = pa.array(["".join(label) for label in labels], pa.string())
        return pa.table([pa.array(texts, pa.string()), column], self.columns)


class DocumentSource(_Corpus):
    """Files with their classes. Each is a document, or else each of its lines is."""

    style = Style("folders")

    def __init__(self, name: str, files: list[tuple[InputFile, str]], options: ReadOptions) -> None:
        super().__init__(name)
        self._files, self._options = files, options

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        documents = ((text, (label,)) for file, label in self._files for text in self._texts(file))
        return (table.select(columns) for table in self._batches(documents))

    def _texts(self, file: InputFile) -> Iterator[str]:
        if self._options.lines:
            lines = (line.rstrip("\r\n") for line in file.lines() if not line.isspace())
            texts: Iterator[str] = islice(lines, self._options.skip_rows, None)
        else:
            texts = iter([_whole(file)])
        if (first := next(texts, None)) is None:
            self.note("empty", "some files have no lines, such as {name}.", name=file.name)
            return
        if first[:40].count("\0") * 3 > len(first[:40]):  # UTF-16 without its mark
            raise file.not_text()
        yield first
        yield from texts


def _whole(file: InputFile) -> str:
    """A file's text, if it is no longer than a row may be."""
    content = bytearray()
    with file.open_utf8() as stream:
        while chunk := stream.read(1 << 16):
            content += chunk
            if len(content) > limits.MAX_ROW_BYTES:
                raise limits.row_too_long(file.name)
        return content.decode()


def class_named(name: str) -> str:
    """A file's or folder's name as a label, though it need not be UTF-8."""
    return os.fsencode(name).decode(errors="replace")


class FastTextSource(_Corpus):
    """A document a line, among whose words those that start with ``__label__`` are its labels.

    As in fastText, a carriage return separates words and does not end a line, unless the file
    has no other line ends.
    """

    style = Style("fasttext")

    def __init__(self, file: InputFile) -> None:
        super().__init__(file.name)
        self._file = file
        with file.open_utf8() as stream:
            self._end = "\n" if b"\n" in stream.read(1 << 20) else ""
        #: Whether labels come as lists, which is settled before any row is read.
        self.several = any(
            line.count("__label__") > 1 and len(_LABEL.findall(line)) > 1
            for line in file.lines(self._end)
        )

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        lines = (_LABEL.split(line) for line in self._file.lines(self._end) if not line.isspace())
        documents = (("".join(parts[::2]).strip(), tuple(parts[1::2])) for parts in lines)
        return (table.select(columns) for table in self._batches(documents, self.several))


class OneClassSource(Source):
    """A table whose rows all have one label, which is added as a column."""

    def __init__(self, table: Source, column: str, label: str) -> None:
        super().__init__(table.name)
        self._table, self._label = table, pa.scalar(label)
        self.label_column = table.spare_name(column)
        self.columns = [*table.columns, self.label_column]
        self.style = table.style
        self.notes, self.warnings = table.notes, table.warnings
        self.aside, self.advice, self.categoricals = table.aside, table.advice, table.categoricals

    def settle(self) -> None:
        self._table.settle()
        self.aside = self._table.aside

    def where(self, row: int) -> str:
        return self._table.where(row)

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self._labelled(self._table.tables, columns)

    def encoded_tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return self._labelled(self._table.encoded_tables, columns)

    def _labelled(
        self, read: Callable[[Sequence[str]], Iterator[pa.Table]], columns: Sequence[str]
    ) -> Iterator[pa.Table]:
        own = [name for name in columns if name != self.label_column]
        for table in read(own or self.columns[:1]):
            labels = pa.repeat(self._label, len(table))
            yield table.append_column(self.label_column, labels).select(columns)
