"""UTF-8 strings side by side in one buffer, as Arrow keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chisift.arrays import Array, Bytes, Flags, Offsets, offsets_of, read_only
from chisift.kernels.strings import WORD, gather


@dataclass(frozen=True)
class Spans:
    """Strings that lie anywhere in ``text``. Kernels read up to `WORD` bytes past each end."""

    text: Bytes
    #: A row of start and end for each string.
    bounds: Offsets

    def __len__(self) -> int:
        return len(self.bounds)

    def keeping(self, kept: Flags) -> "Spans":
        """Return some of the strings."""
        return self if kept.all() else Spans(self.text, self.bounds.compress(kept, axis=0))

    @property
    def lengths(self) -> Offsets:
        return self.bounds[:, 1] - self.bounds[:, 0]


@dataclass(frozen=True, eq=False)
class Strings:
    """The strings ``data[offsets[i] : offsets[i + 1]]``."""

    data: Bytes
    offsets: Offsets

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Strings":
        """Encode Python strings. A lone surrogate, which UTF-8 cannot hold, becomes ``?``."""
        encoded = [string.encode("utf-8", "replace") for string in strings]
        lengths = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(np.frombuffer(b"".join(encoded), np.uint8), offsets_of(lengths))

    @classmethod
    def of_arrow(cls, array: Any) -> "Strings":
        """View an Arrow array of ``string`` or ``large_string`` that has no nulls."""
        _, offsets, data = array.buffers()
        width = np.int64 if str(array.type) == "large_string" else np.int32
        bounds = np.frombuffer(offsets, width, array.offset + len(array) + 1)[array.offset :]
        return cls(np.frombuffer(data or b"", np.uint8), bounds.astype(np.int64))

    @classmethod
    def of_lines(cls, text: str) -> "Strings":
        """Return the lines of a text whose every line ends in a line feed, which they keep."""
        data = np.frombuffer(text.encode(), np.uint8)
        return cls(data, np.append(0, np.flatnonzero(data == ord("\n")) + 1))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice) -> "Strings":
        """Return a view of a run of the strings."""
        return Strings(self.data, self.offsets[rows.start : rows.stop + 1])

    def __add__(self, other: "Strings") -> "Strings":
        lengths = np.concatenate([self.lengths, other.lengths])
        return Strings(np.concatenate([self.content, other.content]), offsets_of(lengths))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Strings)
            and np.array_equal(self.lengths, other.lengths)
            and np.array_equal(self.content, other.content)
        )

    @property
    def lengths(self) -> Offsets:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def content(self) -> Bytes:
        """The bytes of all the strings, and no others."""
        return self.data[self.offsets[0] : self.offsets[-1]]

    def padded(self) -> "Strings":
        """Return the strings with `WORD` bytes after the last, copying them if need be."""
        if len(self.data) >= self.offsets[-1] + WORD:
            return self
        data = np.concatenate([self.content, np.zeros(WORD, np.uint8)])
        return Strings(data, self.offsets - self.offsets[0])

    def spans(self) -> Spans:
        """Return the same strings in the form that a vocabulary reads."""
        padded = self.padded()
        return Spans(padded.data, np.column_stack([padded.offsets[:-1], padded.offsets[1:]]))

    def take(self, which: Array, end: bytes = b"") -> "Strings":
        """Return a copy of some of the strings, each followed by the byte ``end`` if given."""
        source, which = self.padded(), which.astype(np.uint32, copy=False)
        offsets = np.zeros(len(which) + 1, np.int64)
        arguments = (read_only(source.data), source.offsets, which, end[0] if end else -1, offsets)
        gather(*arguments, None)
        data = np.zeros(offsets[-1] + WORD, np.uint8)
        gather(*arguments, data)
        return Strings(data, offsets)

    def to_list(self, which: Array | slice = slice(None)) -> list[str]:
        """Decode all the strings, or some."""
        data, starts, ends = self.data.data, self.offsets[:-1][which], self.offsets[1:][which]
        bounds = zip(starts.tolist(), ends.tolist(), strict=True)
        return [str(data[start:end], "utf-8") for start, end in bounds]
