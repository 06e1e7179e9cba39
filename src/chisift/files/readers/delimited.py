"""CSV and TSV, which Arrow parses a block at a time."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from chisift.arrays import Array
from chisift.display import counted
from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.blocks import Block, line_of, read_blocks
from chisift.files.readers.dataset import ReadOptions, Roles, Style
from chisift.files.readers.dialect import find_dialect, is_quoted_singly
from chisift.files.readers.grid import GridSource
from chisift.files.readers.header import is_quantity
from chisift.files.readers.sources import InputFile

#: What one of Arrow's threads parses at a time.
_THREAD_BYTES = 1 << 20


class DelimitedSource(GridSource):
    """A file of delimited text; ``usual`` is the delimiter that its format suggests."""

    def __init__(self, file: InputFile, options: ReadOptions, roles: Roles, usual: str) -> None:
        self._dialect = dialect = find_dialect(file, options, usual)
        super().__init__(file, dialect.sample(), options, roles)
        self.style = Style("csv", False, options.header, dialect.delimiter)
        self._quote_is_named = options.quote is not None
        if len(self.columns) == 1:
            self.advice = Message("If there should be more, pass {delimiter}.")
        elif options.header:
            self.advice = Message("If those are data, pass {header:False}.")
        if not (dialect.quote or self._quote_is_named):
            self.note("quote", "its quote marks do not pair up, so they are read as plain text.")
        if (first := next(islice(dialect.rows(), self.header.start, None), None)) is None:
            dialect.sample(strict=True)  # an open quote mark may have swallowed them
            if options.skip_rows:
                raise UsageError("{name} has no rows left. Lower {skip_rows}.", name=file.name)
            raise UsageError(
                "{name} has no rows below its header. If it has no header, pass {header:False}.",
                name=file.name,
            )
        self._lines_above = first[0] - 1
        self._first: pa.Table | None = None

    def locate(self, row: int) -> str:
        line, _ = next(islice(self._dialect.rows(), self.header.start + row, None))
        return f"line {line}"

    def grids(self, encoded: Sequence[int]) -> Iterator[tuple[pa.Table, bool]]:
        n_short = 0
        for index, block in enumerate(read_blocks(self._dialect, self._lines_above)):
            # A reading that stops at the first block, to choose columns, leaves it to the next.
            grid, self._first = None if index or encoded else self._first, None
            if grid is None:
                grid = self._parse_regular(block, encoded)
                self._refuse_merged_rows(block, None if grid is None else len(grid))
            if grid is not None:
                self._first = None if index or encoded else grid
                yield grid, block.is_last
                continue
            for rows, n_padded, is_last in self._evened(block):
                n_short += n_padded
                try:
                    grid = self._parse(rows, encoded)
                except pa.ArrowInvalid:  # the rows are even now, so their bytes are not UTF-8
                    raise self._dialect.file.not_text() from None
                yield grid, block.is_last and is_last
        self._first = None
        if n_short:
            said = "{n} had too few cells; the rest are empty."
            self.note("short", said, n=counted(n_short, "row"))

    def _parse_regular(self, block: Block, encoded: Sequence[int]) -> pa.Table | None:
        """Parse a block, or return None if its rows are uneven or too long for the threads."""
        try:
            return self._parse(block.data, encoded, bool(encoded), len(block.quotes) > 0)
        except pa.ArrowInvalid:
            return None

    def _parse(
        self,
        rows: Array | bytes,
        encoded: Sequence[int],
        use_threads: bool = False,
        has_quotes: bool = True,
    ) -> pa.Table:
        names = [str(place) for place in range(self.width)]
        types = dict.fromkeys(names, pa.string())
        types |= {names[place]: pa.dictionary(pa.int32(), pa.string()) for place in encoded}
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(rows)),
            pyarrow.csv.ReadOptions(
                column_names=names,
                block_size=_THREAD_BYTES if use_threads else len(rows) + 1,
                use_threads=use_threads,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.delimiter,
                quote_char=self._dialect.quote or False,
                newlines_in_values=use_threads and has_quotes,
            ),
            pyarrow.csv.ConvertOptions(column_types=types),
        )

    def _evened(self, block: Block) -> Iterator[tuple[bytes, int, bool]]:
        """Pad short rows and trim empty cells from long ones.

        Padding can multiply a block's size, so it comes in parts, each with the number of rows that
        lacked a named cell and whether it is the last.
        """
        content, delimiter = block.data.tobytes(), self._dialect.delimiter.encode()
        ends, gaps = block.find("\r\n"), block.find(self._dialect.delimiter)
        ends = np.r_[ends[~block.are_quoted(ends)], len(content)]
        gaps = gaps[~block.are_quoted(gaps)]
        starts = np.r_[0, ends[:-1] + 1]
        first_gaps = np.searchsorted(gaps, starts)
        sizes = np.searchsorted(gaps, ends) - first_gaps + 1
        uneven = (sizes != self.width) & (ends > starts)
        filler = b" \t" + delimiter + self._dialect.quote.encode()
        part, done, n_short = bytearray(), 0, 0
        for start, end, size, gap in np.c_[starts, ends, sizes, first_gaps][uneven].tolist():
            if len(part) > 2 * limits.BATCH_BYTES:
                yield bytes(part), n_short, False
                part, n_short = bytearray(), 0
            cut = int(gaps[gap + self.width - 1]) if size > self.width else end
            if content[cut:end].strip(filler):
                raise self._too_many_cells(block, start, content[start:end], size)
            n_short += size < len(self.columns) and bool(content[start:end].strip(filler))
            part += content[done:cut] + delimiter * (self.width - size)
            done = end
        yield bytes(part + content[done:] + b"\n"), n_short, True

    def _too_many_cells(self, block: Block, position: int, row: bytes, size: int) -> ValueError:
        mark = self._dialect.delimiter
        advice = Message(
            "Put quote marks around cells that hold {mark!r}, or check {delimiter} and {quote}.",
            mark=mark,
        )
        if not self._quote_is_named and is_quoted_singly(row[: 1 << 14].decode("latin-1"), mark):
            advice = Message("Its cells seem to be quoted with '. If so, pass {quote:single}.")
        return UsageError(
            "{name}, line {line}: {n} cells where {width} are expected. {advice}",
            name=self.name,
            line=line_of(block, position, self._dialect),
            n=size,
            width=self.width,
            advice=advice,
        )

    def _refuse_merged_rows(self, block: Block, n_rows: int | None) -> None:
        """Two stray quote marks can pair up legally; the whole rows between them give them away."""
        if self._quote_is_named or self.width == 1 or not len(block.quotes):
            return
        ends = block.find("\n")
        if not len(ends):
            ends = block.find("\r")
        if len(ends) + (int(block.data[-1]) not in b"\r\n") == n_rows:
            return
        # A row's lines run from one line end that is not quoted to the next.
        lasts = np.flatnonzero(np.r_[~block.are_quoted(ends), True])
        firsts = np.r_[0, lasts[:-1] + 1]
        starts, ends = np.r_[0, ends + 1], np.r_[ends, len(block.data)]
        n_gaps = np.diff(np.searchsorted(block.find(self._dialect.delimiter), ends), prepend=0)
        is_whole = n_gaps == self.width - 1
        n_whole = np.add.reduceat(is_whole, firsts, dtype=np.intp)
        n_lines = np.add.reduceat(ends - starts > 1, firsts, dtype=np.intp)
        suspects = (n_whole > 1) & (n_whole >= 0.8 * n_lines)
        for first, last in np.c_[firsts, lasts][suspects].tolist():
            whole = first + np.flatnonzero(is_whole[first : last + 1])
            lines = [block.data[starts[line] : ends[line]].tobytes() for line in whole]
            if self._are_rows([line.decode(errors="replace") for line in lines]):
                raise UsageError(
                    "{name}, line {line}: a quote mark opens a cell that holds the next {n}. Mend "
                    "that row, or pass {quote:none} if quote marks are plain text. If it really "
                    "is one cell, pass {named}.",
                    name=self.name,
                    line=line_of(block, int(starts[first]), self._dialect),
                    n=counted(last - first, "row"),
                    named=Option("quote", "double" if self._dialect.quote == '"' else "single"),
                )

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether lines that are as wide as rows also have the cells of rows in some column."""
        quote, sample = self._dialect.quote, self.header.sample
        rows = [line.split(self._dialect.delimiter) for line in lines]
        for place, column in enumerate(zip(*rows, strict=True)):
            if column[0].count(quote) % 2:  # the text itself, which may repeat its words
                continue
            cells = {cell.strip(f" \r{quote}") for cell in column}
            if "" not in cells and (
                len(cells) * 2 <= len(rows)
                or cells.issubset(row[place] for row in sample)
                or (len(rows) > 3 and all(map(is_quantity, [*cells, sample[0][place]])))
            ):
                return True
        return False
