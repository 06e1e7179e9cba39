"""svmlight and LIBSVM files, read as one sparse matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from chisift.arrays import Array, Floats, offsets_of
from chisift.data.rows import Rows
from chisift.display import counted
from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.dataset import Reader, Roles, Style
from chisift.files.readers.labels import LabelCounts
from chisift.files.readers.sources import InputFile

#: Unused indices are features too, up to this many and four for each entry.
_SPARE_INDICES = 1 << 18


@dataclass(frozen=True)
class _Lines:
    labels: list[list[str]]
    lengths: Array
    indices: Array
    values: Floats


class MatrixReader(Reader):
    """Files whose features are numbered from 1, unless one of them uses index 0."""

    kind = "matrix"
    style = Style("svmlight")

    def __init__(self, files: Sequence[InputFile], roles: Roles) -> None:
        self._name = ", ".join(file.name for file in files)
        if roles.assigned or roles.label_separator:
            raise UsageError(
                "{name}: svmlight has no named columns. Leave out {text}, {label}, {weight}, "
                "{given}, {groups}, {exclude} and {label_separator}.",
                name=self._name,
            )
        self.roles, self.notes, self.warnings = roles, [], []
        parts = [part for file in files for part in _read(file)]
        self._matrix = self._number_columns(parts)
        rows = [labels for part in parts for labels in part.labels]
        if any(len(labels) > 1 for labels in rows):
            self._labels = pa.array(rows, pa.list_(pa.string()))
        else:
            self._labels = pa.array(["".join(each) or None for each in rows], pa.string())
        label_counts = LabelCounts(roles)
        label_counts.add(self._labels, self._name)
        self.classes = label_counts.classes

    def _number_columns(self, parts: list[_Lines]) -> sparse.csr_array:
        indices = np.concatenate([part.indices for part in parts])
        first, last = int(indices.min(initial=1)), int(indices.max(initial=0))
        if last > _SPARE_INDICES + 4 * len(indices):
            self._indices, columns = np.unique(indices, return_inverse=True)
            self.notes.append(
                f"{self._name}: nearly all indices up to {last:,} are unused, so only the "
                f"{len(self._indices):,} that occur are features."
            )
        else:
            self._indices, columns = np.arange(first, last + 1), indices - first
        starts = offsets_of(np.concatenate([part.lengths for part in parts]))
        # scikit-learn's classifiers refuse 64-bit indices.
        index = np.int32 if max(len(columns), len(self._indices)) < 2**31 else np.int64
        values = np.concatenate([part.values for part in parts])
        shape = len(starts) - 1, len(self._indices)
        return sparse.csr_array((values, columns.astype(index), starts.astype(index)), shape=shape)

    @property
    def feature_columns(self) -> list[str]:
        return list(map(str, self._indices.tolist()))

    def batches(self, keep_unlabelled: bool = False, encoded: bool = False) -> Iterator[Rows]:
        matrix, labels = self._matrix, self._labels
        if labels.null_count and not keep_unlabelled:
            note = f"{self._name}: left out {counted(labels.null_count, 'row')} without a label."
            self.notes = list(dict.fromkeys([*self.notes, note]))
            matrix = matrix[np.from_dlpack(pc.indices_nonzero(labels.is_valid())).astype(np.int64)]
            labels = labels.drop_null()
        yield Rows(matrix, labels, feature_names=self.feature_columns)


def _read(file: InputFile) -> list[_Lines]:
    parts, size = [], 0
    lines: dict[int, str] = {}
    for number, line in enumerate(file.lines(), 1):
        if line := line.partition("#")[0].strip():
            lines[number] = line
            size += len(line) + 64
        if size >= limits.BATCH_BYTES:
            parts.append(_parse_or_refuse(file, list(lines.values()), list(lines)))
            lines, size = {}, 0
    if lines:
        parts.append(_parse_or_refuse(file, list(lines.values()), list(lines)))
    if not parts:
        raise file.empty()
    return parts


def _parse_or_refuse(file: InputFile, lines: list[str], numbers: list[int]) -> _Lines:
    try:
        return _parse(lines)
    except ValueError:
        if half := len(lines) // 2:  # one of the halves raises, for its first bad line
            _parse_or_refuse(file, lines[:half], numbers[:half])
            _parse_or_refuse(file, lines[half:], numbers[half:])
        raise UsageError(
            "{name}, line {line} is not svmlight, which is a numeric label and then index:value "
            "pairs, each index once. Mend it, or check {input_format}.",
            name=file.name,
            line=numbers[0],
        ) from None


def _parse(lines: list[str]) -> _Lines:
    labels, rests = [], []
    for line in lines:
        first, *rest = ["", line] if ":" in line[:64].split(None, 1)[0] else line.split(None, 1)
        labels.append([f"{float(label):.15g}" for label in first.split(",")] if first else [])
        rest = "".join(rest).split(None, 1)[1:] if rest and rest[0].startswith("qid:") else rest
        rests.append("".join(rest))
    words = pc.ascii_split_whitespace(pa.array(rests, pa.string()))
    has_pairs = np.array([bool(rest) for rest in rests])
    lengths = np.from_dlpack(pc.list_value_length(words)) * has_pairs
    pairs = pc.split_pattern(words.filter(has_pairs).flatten(), ":")
    if (np.from_dlpack(pc.list_value_length(pairs)) != 2).any():
        raise ValueError("not a pair")
    halves, even = pairs.flatten(), np.arange(0, 2 * len(pairs), 2)
    indices = np.from_dlpack(pc.ascii_ltrim(halves.take(even), "+").cast(pa.int64()))
    values: Array = np.from_dlpack(halves.take(even + 1).cast(pa.float64()))
    rows = np.arange(len(lines)).repeat(lengths)
    in_a_row = np.diff(rows) == 0
    if (in_a_row & (np.diff(indices) < 0)).any():
        order = np.lexsort((indices, rows))
        indices, values = indices[order], values[order]
    if (indices < 0).any() or (in_a_row & (np.diff(indices) == 0)).any():
        raise ValueError("a negative or repeated index")
    return _Lines(labels, lengths, indices, values)
