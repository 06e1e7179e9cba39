"""One sheet of a workbook, which the program in `workbook` reads in a process of its own."""

import io
import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from chisift.errors import UsageError
from chisift.files.readers import limits
from chisift.files.readers.dataset import ReadOptions, Roles, Style
from chisift.files.readers.grid import GridSource
from chisift.files.readers.header import sample_size
from chisift.files.readers.sources import InputFile, check_unpacked_size, folded, named_columns


class ExcelSource(GridSource):
    """The sheet that the user named, or else the one that holds the columns they named."""

    def __init__(self, file: InputFile, options: ReadOptions, roles: Roles) -> None:
        sheet = _read_sheet(file, options.sheet, sorted(named_columns(roles)))
        about = json.loads(sheet.schema.metadata[b"about"])
        if "name" not in about and options.sheet is not None:
            raise UsageError(
                "{name} has no sheet {wanted!r}. {sheet} takes {names}.",
                name=file.name,
                wanted=options.sheet,
                names=", ".join(map(repr, about["names"])),
            )
        if not len(sheet):
            raise file.empty()
        grid = sheet.drop_columns("row").replace_schema_metadata()
        top = zip(*grid[: sample_size(grid.num_columns)].to_pydict().values(), strict=True)
        super().__init__(file, list(map(list, top)), options, roles)
        if options.sheet is None and len(about["names"]) > 1:
            said = "read sheet {name!r} of {n} ({sheet})."
            self.note("sheet", said, name=about["name"], n=len(about["names"]))
        self._grid, self._numbers = grid[self.header.start :], sheet["row"][self.header.start :]
        types = zip(self.columns, about["types"], strict=False)
        plain = {name: kinds for name, kinds in types if {"bool", "str"}.issuperset(kinds)}
        stored = {name: bool if "bool" in kinds else str for name, kinds in plain.items()}
        self.style = Style("excel", typed=False, header=options.header, stored=stored)
        columns = zip(self.columns, self._grid.columns, strict=False)
        self.categoricals = frozenset(
            n for n, cells in columns if n in stored and _are_codes(cells)
        )

    def grids(self, encoded: Sequence[int]) -> Iterator[tuple[pa.Table, bool]]:
        yield self._grid, True

    def locate(self, row: int) -> str:
        return f"row {self._numbers[row]}"


def _are_codes(texts: pa.ChunkedArray) -> bool:
    """Whether cells that are stored as text hold the like of both 1.1 and 1.10."""
    padded = texts.filter(pc.match_substring_regex(texts, r"^\d+\.\d*[1-9]0+$")).unique()
    return bool(len(padded) and pc.any(pc.is_in(texts, pc.ascii_rtrim(padded, "0"))).as_py())


def _read_sheet(file: InputFile, sheet: str | None, named: list[str]) -> pa.Table:
    from chisift.files.readers import workbook

    with file.open_bytes() as stream:
        content: bytes = stream.read()
    if not content:
        raise file.empty()
    if content.startswith(b"PK"):
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise file.damaged("a workbook") from None
        check_unpacked_size(file.name, archive, limits.MAX_WORKBOOK_BYTES, "Save the sheet as CSV.")
    request = [limits.MAX_SHEET_CELLS, None if sheet is None else folded(sheet), named]
    settings = {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        # Arrow's own allocator reserves address space, which would count against the cap.
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    done = subprocess.run(
        [sys.executable, "-P", "-m", workbook.__name__],
        input=json.dumps(request).encode() + b"\n" + content,
        capture_output=True,
        env=os.environ | settings,
    )
    if done.returncode == 0:
        return pa.ipc.open_stream(done.stdout).read_all()
    if done.returncode == workbook.DAMAGED:
        raise file.damaged("a workbook")
    raise ValueError(
        f"{file.name} is too large: a sheet may span {limits.MAX_SHEET_CELLS:,} cells, which is "
        "the limit. Delete any stray cell far from the table, or save the sheet as CSV."
    )
