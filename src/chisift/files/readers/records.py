"""JSON Lines, and arrays of JSON objects."""

import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.cells import spell
from chisift.files.readers.dataset import Roles, Style
from chisift.files.readers.sources import InputFile, Source, folded, named_columns

_NOT_WHOLE = ": not a whole JSON object"
#: Arrow takes room for rows × keys before it can be asked, so it is given this little at a time,
#: or this many lines.
_PIECE_BYTES, _PIECE_LINES = 1 << 17, 256
_GAP = re.compile(r"[\s,]*")
#: With more keys than this, a pattern of them all is no quicker than parsing.
_MOST_KEYS_IN_A_PATTERN = 200


class JsonSource(Source):
    """One object a line, or one array of objects. Every key is a column.

    Arrow parses a block of lines, unless a key's type varies or a number would lose digits.
    """

    style = Style("jsonl")

    def __init__(self, file: InputFile, roles: Roles) -> None:
        super().__init__(file.name)
        self._file = file
        with file.open_utf8() as stream:
            is_array = stream.read(1 << 16).lstrip().startswith(b"[")
        self._blocks = self._array_blocks if is_array else self._line_blocks
        blocks = self._blocks()
        if (first := next(blocks, None)) is None:
            raise file.empty()
        self.columns = first.column_names
        #: The first block, kept from a reading that stopped there to choose columns for the next.
        self._first: pa.Table | None = None
        # Texts are read without the other columns, so then no later key can matter.
        is_enough = (
            roles.text and roles.label and named_columns(roles) <= set(map(folded, self.columns))
        )
        if not (is_enough or self._has_only_known_keys()):
            self.columns = self._keys(chain([first], blocks))
        if not self.columns:
            raise file.empty()
        if len(first) == 1 and all(map(_is_whole_column, first.columns)):
            raise self._not_an_object("it is one object of columns or of rows")

    def _has_only_known_keys(self) -> bool:
        """Whether the text surely has no key but the columns, which is told without parsing it."""
        with self._file.open_utf8() as stream:
            block = stream.read(limits.BATCH_BYTES)
            if not stream.peek(1):
                return True
            if not 0 < len(self.columns) <= _MOST_KEYS_IN_A_PATTERN:
                return False
            spelt = (json.dumps(key, ensure_ascii=a) for key in self.columns for a in (True, False))
            keys = "|".join("".join(f"\\x{byte:02x}" for byte in key.encode()) for key in spelt)
            pattern = rf'^(?:[^"]|(?:{keys})\s*:|"(?:[^"\\]|\\.)*"\s*[],}}])*$'
            while block:
                more = stream.read(limits.BATCH_BYTES)
                # A cut within a string fails the pattern, and so only costs the slower way.
                end = (block.rfind(b"}\n") + 1 or block.rfind(b"}") + 1) if more else len(block)
                if not end or not pc.match_substring_regex(pa.scalar(block[:end]), pattern).as_py():
                    return False
                block = block[end:] + more
        return True

    def _keys(self, tables: Iterator[pa.Table]) -> list[str]:
        return list(dict.fromkeys(key for table in tables for key in table.column_names))

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        for index, table in enumerate(self._blocks(self._first)):
            self._first = None if index else table
            keys = set(table.column_names)
            absent = pa.chunked_array([pa.nulls(len(table))])
            yield pa.table({name: table[name] if name in keys else absent for name in columns})
        self._first = None

    def _line_blocks(self, first: pa.Table | None = None) -> Iterator[pa.Table]:
        offset, extent = 0, _Extent(self.name)
        with self._file.open_utf8() as stream:
            while block := stream.read(limits.BATCH_BYTES):
                rest = stream.readline(limits.MAX_ROW_BYTES)
                if len(rest) == limits.MAX_ROW_BYTES:
                    raise limits.row_too_long(self.name)
                block += rest
                yield self._parse(block, offset, extent) if offset or first is None else first
                offset += len(block)

    def _parse(self, block: bytes, offset: int, extent: "_Extent") -> pa.Table:
        before = extent.n_rows, extent.n_bytes
        try:
            return _parse_block(block, extent)
        except (pa.ArrowException, UnicodeError):
            extent.n_rows, extent.n_bytes = before
            return _table_of(list(self._objects(block, offset)), len(block), extent)

    def _lines_before(self, offset: int) -> int:
        with self._file.open_utf8() as stream:
            sizes = (min(1 << 20, offset - done) for done in range(0, offset, 1 << 20))
            return sum(stream.read(size).count(b"\n") for size in sizes)

    def _objects(self, block: bytes, offset: int) -> Iterator[dict[str, object]]:
        for number, line in enumerate(map(bytes.decode, block.splitlines()), 1):
            if line.strip():
                row = None
                with suppress(ValueError, RecursionError):
                    row = json.loads(line)
                if not isinstance(row, dict):
                    raise self._not_an_object(
                        f"line {self._lines_before(offset) + number}{_NOT_WHOLE}"
                    )
                yield row

    def _array_blocks(self, first: pa.Table | None = None) -> Iterator[pa.Table]:
        decode, done, extent = json.JSONDecoder().raw_decode, 0, _Extent(self.name)
        with self._file.open_utf8() as stream:
            reader = io.TextIOWrapper(stream, "utf-8")
            while reader.read(1) != "[":
                pass
            text = ""
            while more := reader.read(max(limits.BATCH_BYTES, len(text))):
                text, at, rows = text + more, 0, []
                with suppress(ValueError, RecursionError):  # the text ends within an object
                    while text.startswith("{", at := _after_gap(text, at)):
                        row, at = decode(text, at)
                        rows.append(row)
                text, done = text[at:], done + len(rows)
                if rows:
                    is_new = done > len(rows) or first is None
                    yield _table_of(rows, at, extent) if is_new else first
                if text.strip() not in ("", "]") and not text.startswith("{"):
                    break
                if len(text) > limits.MAX_ROW_BYTES:
                    raise limits.row_too_long(self.name)
        if text.strip() != "]":
            raise self._not_an_object(f"item {done + 1}{_NOT_WHOLE}")

    def _not_an_object(self, place: str) -> ValueError:
        return UsageError(
            "{name}, {place}. Give one object on each line, or one array of objects, as pandas "
            "does with orient='records'; for another format, pass {input_format}.",
            name=self.name,
            place=place,
        )


@dataclass
class _Extent:
    """The rows and the keys of a file so far, which make a table far larger than it may be."""

    name: str
    n_rows: int = 0
    n_bytes: int = 0
    keys: set[str] = field(default_factory=set)

    def add(self, n_rows: int, n_bytes: int, keys: Iterable[str]) -> None:
        """Take in some more rows, or refuse them."""
        self.n_rows, self.n_bytes = self.n_rows + n_rows, self.n_bytes + n_bytes
        self.keys.update(keys)
        n_gaps = self.n_rows * len(self.keys) - self.n_bytes
        if len(self.keys) > limits.MAX_JSON_KEYS or n_gaps > limits.MAX_JSON_GAPS:
            raise ValueError(
                f"{self.name} has too many different keys: the limits are {limits.MAX_JSON_KEYS:,} "
                f"keys, and {limits.MAX_JSON_GAPS:,} cells of rows that lack them. Give every row "
                "the same keys, or save a sparse matrix as svmlight."
            )


def _paths(fields: Iterable[pa.Field], above: str = "") -> Iterator[str]:
    """Yield the keys of some columns, and those of the objects in them."""
    for each in fields:
        yield above + each.name
        if n_inner := each.type.num_fields:
            yield from _paths(map(each.type.field, range(n_inner)), f"{above}{each.name}.")


def _is_whole_column(column: pa.ChunkedArray) -> bool:
    """Whether a lone row's cell holds several values, as each does when a table is one object."""
    return bool(pa.types.is_nested(column.type)) and len(column[0].as_py() or ()) > 1


def _after_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _parse_block(block: bytes, extent: _Extent) -> pa.Table:
    pieces, start, size = list[pa.Table](), 0, _PIECE_BYTES
    while start < len(block):
        end = block.find(b"\n", start + size) + 1 or len(block)
        if (lines := block[start:end]).strip():
            pieces.append(piece := _parse_piece(lines))
            is_new = len(pieces) == 1 or piece.schema != pieces[-2].schema
            extent.add(len(piece), len(lines), _paths(piece.schema) if is_new else ())
            size = max(_PIECE_BYTES, _PIECE_LINES * len(lines) // max(len(piece), 1))
        start = end
        if len(pieces) == 1 and (rest := _parse_alike(block[start:], pieces[0].schema, extent)):
            pieces.append(rest)
            break
    table = pa.concat_tables(pieces, promote_options="permissive").combine_chunks()
    for column in table.columns:
        values = pc.list_flatten(column) if pa.types.is_list(column.type) else column
        if pa.types.is_floating(values.type) and (pc.max(pc.abs(values)).as_py() or 0) >= 2**53:
            raise pa.ArrowInvalid("a whole number may have been rounded")
    return table


def _parse_alike(lines: bytes, schema: pa.Schema, extent: _Extent) -> pa.Table | None:
    """Parse many lines at once, if they have no other keys or types and so fit in memory."""
    import pyarrow.json

    reading = pyarrow.json.ReadOptions(block_size=8 * _PIECE_BYTES)
    parsing = pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error")
    if lines.lstrip().startswith(b"{") and lines.count(b"{") * len(extent.keys) <= len(lines):
        with suppress(pa.ArrowException):
            table = pyarrow.json.read_json(pa.BufferReader(lines), reading, parsing)
            table.validate(full=True)
            extent.add(len(table), len(lines), ())
            return table
    return None


def _parse_piece(block: bytes) -> pa.Table:
    import pyarrow.json

    reading = pyarrow.json.ReadOptions(block_size=len(block) + 1, use_threads=False)
    if not block.lstrip().startswith(b"{"):
        raise pa.ArrowInvalid("not an object")
    table = pyarrow.json.read_json(pa.BufferReader(block), reading)
    # Arrow takes strings that look like dates for dates, which would respell such labels.
    if dates := [new for field in table.schema if (new := _without_dates(field)) != field]:
        parsing = pyarrow.json.ParseOptions(explicit_schema=pa.schema(dates))
        order = table.column_names
        table = pyarrow.json.read_json(pa.BufferReader(block), reading, parsing).select(order)
    table.validate(full=True)
    return table


def _without_dates(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_without_dates(kind.value_field)))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct([_without_dates(each) for each in kind]))
    return field.with_type(pa.string()) if pa.types.is_timestamp(kind) else field


def _table_of(rows: list[dict[str, object]], n_bytes: int, extent: _Extent) -> pa.Table:
    keys = dict.fromkeys(key for row in rows for key in row)
    inner = {f"{k}.{i}" for row in rows for k, v in row.items() if type(v) is dict for i in v}
    extent.add(len(rows), n_bytes, [*keys, *inner])
    return pa.table({_text(key): _column([row.get(key) for row in rows]) for key in keys})


def _column(values: list[object]) -> pa.Array:
    """An array of the values' common type, or else of strings or lists of strings."""
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if len({type(value) for value in values} - {type(None), float}) <= 1:
            return pa.array(values)
    if any(isinstance(value, list) for value in values):
        lists = [value if isinstance(value, list) else [value] for value in values]
        return pa.array([list(map(_text, items)) for items in lists], pa.list_(pa.string()))
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: object) -> str | None:
    """Spell a value out, replacing the half emoji that cutting a post short leaves."""
    if isinstance(value, float) and math.isnan(value):  # as pandas marks a missing string
        return None
    text = spell(value)
    return text and text.encode(errors="replace").decode()
