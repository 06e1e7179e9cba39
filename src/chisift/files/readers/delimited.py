"""CSV and TSV, which Arrow parses a block at a time."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from chisift.arrays import Array
from chisift.display import counted
from chisift.errors import Message, Option, UsageError
from chisift.files.readers import limits
from chisift.files.readers.blocks import (
    RowBlock,
    line_of,
    read_blocks,
    rows_of_whole_lines,
    without_lone_returns,
)
from chisift.files.readers.cells import unguarded
from chisift.files.readers.dataset import ReadOptions, Roles, Style
from chisift.files.readers.dialect import find_dialect, is_quoted_singly
from chisift.files.readers.grid import GridSource
from chisift.files.readers.header import is_quantity
from chisift.files.readers.plain_rows import are_tall, plain_columns
from chisift.files.readers.sources import InputFile

#: What one of Arrow's threads parses at a time.
_THREAD_BYTES = 2 << 20
#: Each column of a batch has a fixed cost, so a wide table's batch holds this much of each, up to
#: a limit.
_WIDE, _COLUMN_BYTES, _WIDEST_BATCH = 1000, 4096, 64 << 20


class DelimitedSource(GridSource):
    """A file of delimited text; ``usual`` is the delimiter that its format suggests."""

    def __init__(self, file: InputFile, options: ReadOptions, roles: Roles, usual: str) -> None:
        self._dialect = dialect = find_dialect(file, options, usual)
        self._quote_is_named = options.quote is not None
        #: The first block, kept from a reading that stopped there to choose columns, for the next.
        self._first: pa.Table | None = None
        #: Whether every block so far suited `plain_columns`.
        self._is_plain = True
        super().__init__(file, dialect.sample(), options, roles)
        self.style = Style("csv", False, options.header, dialect.delimiter, bool(self.header.extra))
        self._first = None
        if len(self.columns) == 1:
            self.advice = Message("If there should be more, pass {delimiter}.")
        elif options.header:
            self.advice = Message("If those are data, pass {header:False}.")
        if not (dialect.quote or self._quote_is_named):
            self.note("quote", "its quote marks do not pair up, so they are read as plain text.")
        if self._line_of(0) is None:
            dialect.sample(strict=True)  # an open quote mark may have swallowed them
            if options.skip_rows:
                raise UsageError("{name} has no rows left. Lower {skip_rows}.", name=file.name)
            raise UsageError(
                "{name} has no rows below its header. If it has no header, pass {header:False}.",
                name=file.name,
            )

    def locate(self, row: int) -> str:
        return f"line {line}" if (line := self._line_of(row)) else f"data row {row + 1}"

    def _line_of(self, row: int) -> int | None:
        found = next(islice(self._dialect.rows(), self.header.start + row, None), None)
        return found[0] if found else None

    def grids(self, encoded: Sequence[int]) -> Iterator[tuple[pa.Table, bool]]:
        n_short, n_bytes = 0, limits.BATCH_BYTES * (limits.TABLE_BATCHES if encoded else 1)
        if self.width > _WIDE:
            n_bytes = max(n_bytes, min(_COLUMN_BYTES * self.width, _WIDEST_BATCH))
        lines_above = (self._line_of(0) or 1) - 1
        for index, block in enumerate(read_blocks(self._dialect, lines_above, n_bytes)):
            grid, self._first = None if index or encoded else self._first, None
            if grid is None:
                grid = self._parse_regular(block, encoded)
                self._refuse_merged_rows(block, None if grid is None else len(grid))
            if grid is not None:
                self._first = None if index or encoded else grid
                yield _unguarded(grid, block), block.is_last
                continue
            for rows, n_padded, is_last in self._evened(block):
                n_short += n_padded
                try:
                    grid = self._parse(rows, encoded)
                except pa.ArrowInvalid:  # the rows are even now, so their bytes are not UTF-8
                    raise self._dialect.file.not_text() from None
                yield _unguarded(grid, block), block.is_last and is_last
        self._first = None
        if n_short:
            said = "{n} had too few cells; the rest are empty."
            self.note("short", said, n=counted(n_short, "row"))

    def _parse_regular(self, block: RowBlock, encoded: Sequence[int]) -> pa.Table | None:
        """Parse a block, or return None if its rows are uneven or too long for the threads."""
        if self._is_plain and 2 * len(encoded) > self.width and are_tall(block.data, self.width):
            marks = self._dialect.delimiter, self._dialect.quote
            if columns := plain_columns(block.data, self.width, *marks):
                for place in set(range(self.width)).difference(encoded):
                    columns[place] = columns[place].cast(pa.string())
                return pa.table(columns, list(map(str, range(self.width))))
            self._is_plain = False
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
                block_size=max(_THREAD_BYTES, 1024 * self.width) if use_threads else len(rows) + 1,
                use_threads=use_threads,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.delimiter,
                quote_char=self._dialect.quote or False,
                newlines_in_values=use_threads and has_quotes,
            ),
            pyarrow.csv.ConvertOptions(column_types=types),
        )

    def _evened(self, block: RowBlock) -> Iterator[tuple[bytes, int, bool]]:
        """Pad short rows and trim empty cells from long ones.

        Padding can multiply a block's size, so it comes in parts, each with the number of rows that
        lacked a named cell and whether it is the last.
        """
        if self._dialect.line_end:
            block = without_lone_returns(block)
        content, delimiter = block.data.tobytes(), self._dialect.delimiter.encode()
        ends, gaps = block.find("\r\n"), block.find(self._dialect.delimiter)
        ends = np.r_[ends[~block.are_quoted(ends)], len(content)]
        gaps = gaps[~block.are_quoted(gaps)]
        starts = np.r_[0, ends[:-1] + 1]
        first_gaps = np.searchsorted(gaps, starts)
        sizes = np.searchsorted(gaps, ends) - first_gaps + 1
        uneven = (sizes != self.width) & (ends > starts)
        filler = b" \t" + delimiter + self._dialect.quote.encode()
        # Footnotes are short too, but no whole row comes after them.
        footer = (
            starts[sizes >= len(self.columns)].max(initial=0) if block.is_last else len(content)
        )
        part, done, n_short = bytearray(), 0, 0
        for start, end, size, gap in np.c_[starts, ends, sizes, first_gaps][uneven].tolist():
            if len(part) > 2 * limits.BATCH_BYTES:
                yield bytes(part), n_short, False
                part, n_short = bytearray(), 0
            cut = int(gaps[gap + self.width - 1]) if size > self.width else end
            if content[cut:end].strip(filler):
                raise self._too_many_cells(block, start, content[start:end], size)
            if size < len(self.columns) and content[start:end].strip(filler):
                n_short += 1
                first = content[start : gaps[gap] if size > 1 else end].strip(filler)
                if start < footer and self._continues_text(first.decode(errors="replace"), size):
                    raise UsageError(
                        "{name}, line {line} looks like the rest of a text from the line above. "
                        "Put quote marks around texts that hold line breaks.",
                        name=self.name,
                        line=line_of(block, start, self._dialect),
                    )
            part += content[done:cut] + delimiter * (self.width - size)
            done = end
        yield bytes(part + content[done:] + b"\n"), n_short, True

    def _continues_text(self, first: str, size: int) -> bool:
        """Whether a short row starts with a piece of text where a label or a code should be."""
        if not self.text_column or size > len(self.columns) - self.text_column:
            return False
        values, are_levels = self._first_column
        return first not in values and (are_levels or " " in first) and not is_quantity(first)

    @cached_property
    def _first_column(self) -> tuple[set[str], bool]:
        """Its values in the sample's rows that have a text, and whether they are a few levels."""
        cells = [row[0] for row in self.header.sample if row[self.text_column or 0]]
        return set(cells), len(set(cells)) * 2 <= len(cells)

    def _too_many_cells(self, block: RowBlock, position: int, row: bytes, size: int) -> ValueError:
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

    def _refuse_merged_rows(self, block: RowBlock, n_rows: int | None) -> None:
        """Two stray quote marks can pair up legally; the whole rows between them give them away."""
        if self._quote_is_named or self.width == 1 or not len(block.quotes):
            return
        for start, lines in rows_of_whole_lines(block, self._dialect.delimiter, self.width, n_rows):
            if self._are_rows(lines):
                raise UsageError(
                    "{name}, line {line}: a quote mark opens a cell that runs on over the rows "
                    "below. Mend that row, or pass {quote:none} if quote marks are plain text. If "
                    "it really is one cell, pass {named}.",
                    name=self.name,
                    line=line_of(block, start, self._dialect),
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


def _unguarded(grid: pa.Table, block: RowBlock) -> pa.Table:
    """Take off the apostrophes that keep a spreadsheet from running cells."""
    if not block.has_apostrophe:
        return grid
    return pa.table(list(map(unguarded, grid.columns)), grid.column_names)
