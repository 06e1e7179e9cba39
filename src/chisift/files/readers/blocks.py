"""Cutting delimited text into blocks of whole rows, which Arrow can be trusted to parse.

Arrow accepts a misplaced quote mark and would merge rows at it, so each block's quoting is checked
first, and rewritten if it is sound but irregular.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from chisift.arrays import Array
from chisift.files.readers import limits
from chisift.files.readers.dialect import Dialect, StrayQuoteError


@dataclass(frozen=True)
class RowBlock:
    """Whole rows in regular quoting: each mark opens a cell, closes one or is doubled."""

    data: Array
    #: The positions of the quote marks in ``data``.
    quotes: Array
    #: How many bytes of the file come before it.
    offset: int
    is_last: bool
    has_apostrophe: bool

    def find(self, characters: str) -> Array:
        """The positions of any of these characters."""
        return np.flatnonzero(reduce(np.logical_or, (self.data == ord(c) for c in characters)))

    def are_quoted(self, positions: Array) -> Array:
        """Which of these positions are within a quoted cell."""
        return np.asarray(np.searchsorted(self.quotes, positions) % 2 == 1)


def read_blocks(dialect: Dialect, lines_above: int, n_bytes: int) -> Iterator[RowBlock]:
    """Yield a file's rows from that many lines down. A block is valid until the next is read."""
    offset = sum(len(line.encode()) for line in islice(dialect.lines(), lines_above))
    with dialect.file.open_utf8() as stream:
        stream.read(offset)
        buffer, kept = bytearray(n_bytes), 0
        while size := kept + stream.readinto(memoryview(buffer)[kept:]):
            is_last = not stream.peek(1)
            last_line_end = buffer.rfind(b"\n", 0, size) + 1
            end = size if is_last else last_line_end or buffer.rfind(b"\r", 0, size) + 1
            # DOS ended a text file with Ctrl-Z, and some programs still do.
            data = np.frombuffer(buffer, np.uint8, end - (is_last and buffer[end - 1] == 0x1A))
            block = RowBlock(data, np.arange(0), offset, is_last, buffer.find(b"'", 0, end) >= 0)
            if dialect.quote and buffer.find(dialect.quote.encode(), 0, end) >= 0:
                block, end, dialect = _checked(block, dialect)
            if end or is_last:
                end = size if is_last else end
                yield block
            elif size > limits.MAX_ROW_BYTES:
                if last_line_end:  # so every line end is within one quoted cell
                    raise dialect.stray_quote(line_of(block, 0, dialect))
                raise limits.row_too_long(dialect.file.name)
            else:
                buffer = buffer + bytes(len(buffer))
            kept, offset = size - end, offset + end
            buffer[:kept] = buffer[end:size]


def line_of(block: RowBlock, position: int, dialect: Dialect) -> int:
    """The number of the file's line that holds a position in a block."""
    n_bytes = above = 0
    for line in dialect.lines():
        if (n_bytes := n_bytes + len(line.encode())) > block.offset:
            break
        above += 1
    ends = re.findall(b"\n" if dialect.line_end else rb"\r\n?|\n", block.data[:position].tobytes())
    return above + len(ends) + 1


def without_lone_returns(block: RowBlock) -> RowBlock:
    """Turn into spaces the carriage returns that are neither quoted nor at the end of a line."""
    data = block.data.copy()
    for run in re.finditer(rb"\r\r*+(?=[^\n])", data.tobytes()):
        if not block.are_quoted(np.array(run.start())):
            data[run.start() : run.end()] = ord(" ")
    return replace(block, data=data)


def rows_of_whole_lines(
    block: RowBlock, delimiter: str, width: int, n_rows: int | None
) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of several lines that nearly all have ``width`` cells if quotes are ignored.

    Each comes as its position and those lines. ``n_rows``, if known, lets most blocks be passed by.
    """
    is_end = block.data == ord("\n")
    if not (n_ends := int(np.count_nonzero(is_end))):
        is_end = block.data == ord("\r")
    elif n_ends + (not is_end[-1]) == n_rows:
        return
    elif n_rows and 20 < n_rows <= min(len(block.quotes), n_ends // 2):
        return  # where quoted texts of several lines are the rule, a program did the quoting
    starts = np.r_[0, np.flatnonzero(is_end[:-1]) + 1]
    # An empty line goes with the one before it.
    starts = np.r_[starts[~np.isin(block.data[starts], list(b"\r\n"))], len(is_end)]
    buffers = [None, pa.py_buffer(starts.astype(np.int64)), pa.py_buffer(block.data)]
    lines = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)
    firsts = np.flatnonzero(~block.are_quoted(starts[:-1]))
    sizes = np.diff(firsts, append=len(lines))
    firsts, sizes = firsts[sizes > 1], sizes[sizes > 1]
    # Three lines of each row rule out nearly all long texts. The outer lines of a long row may
    # have quoted cells of their own.
    for share in (0.2, 0.5, 0.8):
        probes = lines.take(firsts + np.rint(share * (sizes - 1)).astype(np.intp))
        is_whole = pc.count_substring(probes, delimiter).to_numpy() == width - 1
        firsts, sizes = firsts[is_whole], sizes[is_whole]
    for first, size in zip(firsts.tolist(), sizes.tolist(), strict=True):
        text = block.data[starts[first] : starts[first + size]].tobytes().decode(errors="replace")
        whole = [line for line in re.split("[\r\n]", text) if line.count(delimiter) == width - 1]
        if len(whole) >= 0.8 * size:
            yield int(starts[first]), whole


def _checked(block: RowBlock, dialect: Dialect) -> tuple[RowBlock, int, Dialect]:
    """Return the whole rows of a block of lines, the bytes they took, and the dialect from here."""
    block = replace(block, quotes=block.find(dialect.quote))
    if not dialect.escapes and _is_regular(block, dialect):
        end = _end_of_rows(block)
        quotes = block.quotes[: np.searchsorted(block.quotes, end)]
        return replace(block, data=block.data[:end], quotes=quotes), end, dialect
    try:
        return *_rewritten(block, dialect), dialect
    except StrayQuoteError as error:
        # The first escaped quote mark may come long after the rows that were sampled.
        if dialect.escapes or f"\\{dialect.quote}".encode() not in block.data.tobytes():
            raise
        escaped = replace(dialect, escapes=True)
        try:
            return *_rewritten(block, escaped), escaped
        except StrayQuoteError:
            raise error from None


def _is_regular(block: RowBlock, dialect: Dialect) -> bool:
    """Whether the marks alternate: one opens just after a cell's edge, the next closes before one.

    A doubled mark closes and opens again, so it counts as an edge.
    """
    if block.is_last and len(block.quotes) % 2:
        return False
    is_edge = np.zeros(256, bool)
    is_edge[list(f"\r\n{dialect.delimiter}{dialect.quote}".encode())] = True
    sides = block.quotes[::2] - 1, block.quotes[1::2] + 1
    return all(is_edge.take(block.data.take(side, mode="clip")).all() for side in sides)


def _end_of_rows(block: RowBlock) -> int:
    """Where the last whole row ends, in a block of lines that may end within a quoted cell."""
    if len(block.quotes) % 2 == 0:
        return len(block.data)
    # The row nearly always starts close to the end, so the search widens from there.
    start = int(block.quotes[-1])
    while start:
        start, stop = max(0, 2 * start - len(block.data) - 1024), start
        ends = start + replace(block, data=block.data[start:stop]).find("\r\n")
        if len(ends := ends[~block.are_quoted(ends)]):
            return int(ends[-1]) + 1
    return 0


def _rewritten(block: RowBlock, dialect: Dialect) -> tuple[RowBlock, int]:
    """Return the whole rows of a block in regular quoting, and how many bytes they took.

    This mends backslash escapes, spaces around a quoted cell, and a mark within an unquoted one.
    """
    # Latin-1 has a character for each byte, so positions in the text are those in the block.
    text, mark = block.data.tobytes().decode("latin-1"), dialect.quote
    quote, edge = re.escape(mark), re.escape(dialect.delimiter) + r"\r\n"
    escape = r"\\" if dialect.escapes else ""
    inside = rf"[^{quote}{escape}]++|{quote}{quote}" + (r"|\\." if escape else "")
    spaces = "" if dialect.delimiter == " " else " *+"
    cells_with_marks = re.compile(
        rf"(?<![^{edge}])(?:{spaces}{quote}(?P<quoted>(?:{inside})*+)"
        rf"(?P<closed>{quote}{spaces}(?![^{edge}]))?|[^{edge}{quote}]++{quote}[^{edge}]*+)",
        re.DOTALL,
    )
    pieces: list[str] = []
    done = n_whole = end = 0
    cell: re.Match[str] | None
    for cell in [*cells_with_marks.finditer(text), None]:
        plain = text[done : cell.start() if cell else None]
        if cut := max(plain.rfind("\n"), plain.rfind("\r")) + 1:
            pieces.append(plain[:cut])
            n_whole, end = len(pieces), done + cut
        pieces.append(plain[cut:])
        if cell is None:
            n_whole, end = len(pieces), len(text)
            break
        if cell["quoted"] is None:
            content = cell[0].replace(mark, mark * 2)
        elif cell["closed"] is not None:
            content = dialect.unescaped(cell["quoted"]) if escape else cell["quoted"]
        elif cell.end() == len(text) and not block.is_last:
            break
        else:
            raise dialect.stray_quote(line_of(block, cell.start(), dialect))
        pieces.append(f"{mark}{content}{mark}")
        done = cell.end()
    data = np.frombuffer("".join(pieces[:n_whole]).encode("latin-1"), np.uint8)
    return replace(block, data=data, quotes=np.flatnonzero(data == ord(mark))), end
