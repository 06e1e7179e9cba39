"""A program that turns one sheet of the workbook on its standard input into CSV.

It runs apart and with a cap on its memory, because calamine aborts its process when a sheet is too
large to hold, and finds that out only by trying. The last line of output is JSON.
"""

import csv
import io
import json
import sys
from contextlib import suppress

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

#: Python ends with 1 after any exception, so a status that is neither 0 nor 1 is about size.
DAMAGED, TOO_LARGE = 1, 3
_MEMORY = 4 << 30


def _spelt(cell: object) -> str:
    """Text from which the cell's value can be had exactly."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**63:
        return str(int(cell))
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _convert(most_cells: int, wanted: str | None) -> dict[str, object]:
    """Write the wanted sheet, or else the first visible one that holds a table, if any does."""
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [each.name for each in sheets]
    if wanted is None:
        found = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible] or names
    else:
        found = [name for name in names if name.strip().casefold() == wanted]
        found = (found + [name for n, name in enumerate(names, 1) if str(n) == wanted])[:1]
    if not found:
        return {"names": names}
    loaded = map(book.get_sheet_by_name, found)
    sheet = next((each for each in loaded if each.height > 1 and each.width > 1), None)
    sheet = sheet or book.get_sheet_by_name(found[0])
    if sheet.height * sheet.width > most_cells:
        raise MemoryError
    layouts, writer = set(), csv.writer(sys.stdout)
    for row in sheet.iter_rows() if sheet.height else ():
        if row.count("") < len(row):
            layouts.add(tuple(map(type, row)))
            writer.writerow([cell if type(cell) is str else _spelt(cell) for cell in row])
    types = [sorted({each.__name__ for each in column}) for column in zip(*layouts, strict=True)]
    return {"names": names, "name": sheet.name, "types": types}


if __name__ == "__main__":
    with suppress(ImportError, ValueError, OSError):  # no such caps here, or a lower one already
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY, _MEMORY))
    sys.stdout = io.TextIOWrapper(sys.stdout.buffer, "utf-8", "replace", newline="")
    try:
        print(json.dumps(_convert(*json.loads(sys.argv[1]))), end="")
    except MemoryError:
        sys.exit(TOO_LARGE)
    except CalamineError as error:
        sys.exit(TOO_LARGE if "limit" in str(error) else DAMAGED)
