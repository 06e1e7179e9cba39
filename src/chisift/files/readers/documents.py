"""Documents whose classes are the names of their folders."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from chisift.display import counted
from chisift.files.readers import limits
from chisift.files.readers.cells import table_of
from chisift.files.readers.dataset import Style
from chisift.files.readers.sources import InputFile, Source

_SYSTEM_FILES = {"Thumbs.db", "desktop.ini", "__MACOSX"}


class FolderSource(Source):
    """Documents in the order of their paths, at any depth, without hidden and system files."""

    style = Style("folders")
    text_columns = ("text",)
    label_column = "label"

    def __init__(self, folder: InputFile) -> None:
        super().__init__(folder.name)
        self.columns = ["text", "label"]
        self._encoding = folder.encoding
        entries = _entries(folder.path)
        self._classes = [entry for entry in entries if entry.is_dir()]
        if not self._classes:
            raise ValueError(
                f"{folder.name} has no folders in it. Put each class's documents in a folder "
                "of its own, or name the files to read."
            )
        if loose := len(entries) - len(self._classes):
            self.note("loose", f"left out {counted(loose, 'file')} outside the class folders.")

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        rows, size = [], 0
        for folder in self._classes:
            label = os.fsencode(folder.name).decode(errors="replace")
            for path in _documents(folder):
                text = _text(InputFile(str(path), self._encoding))
                rows.append((text, label))
                size += len(text) + 64
                if size >= limits.BATCH_BYTES:
                    yield table_of(rows, self.columns).select(columns)
                    rows, size = [], 0
        if rows:
            yield table_of(rows, self.columns).select(columns)


def _text(file: InputFile) -> str:
    """A document's text, if it is no longer than a row may be."""
    content = bytearray()
    with file.open_utf8() as stream:
        while chunk := stream.read(1 << 16):
            content += chunk
            if len(content) > limits.MAX_ROW_BYTES:
                raise limits.row_too_long(file.name)
        return content.decode()


def _entries(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.name[0] != "." and p.name not in _SYSTEM_FILES)


def _documents(folder: Path) -> Iterator[Path]:
    for entry in _entries(folder):
        if entry.is_file():
            yield entry
        elif entry.is_dir() and not entry.is_symlink():
            yield from _documents(entry)
