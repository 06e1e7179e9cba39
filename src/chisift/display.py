"""Writing numbers, users' text, tables and progress for people to read."""

import math
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chisift.arrays import Array, Plain

#: Control characters, and those that reorder or break a line.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
#: What stands between two columns of a table.
GAP = "  "
_SECONDS = {"days": 86_400, "h": 3600, "min": 60, "s": 1}


def printable(value: object) -> str:
    """Return text that a terminal will show and not obey."""
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def number(value: float) -> str:
    """Return a score or a count to about four figures, without an exponent where it can."""
    if value == 0 or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


def percentage(share: float) -> str:
    """Return a share to three figures: 12.5%."""
    return f"{100 * share:.3g}%"


def quantity(value: object) -> str:
    """Return a number, a date or a duration, with nothing for None and NaN.

    >>> quantity(datetime(2021, 3, 5, 9, 30, 12)), quantity(timedelta(days=-12, hours=-6))
    ('2021-03-05 09:30', '-12.25 days')
    """
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
        unit = next((name for name, size in _SECONDS.items() if abs(seconds) >= 2 * size), "s")
        return f"{number(seconds / _SECONDS[unit])} {unit}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "minutes").replace("+00:00", "Z")
    if isinstance(value, time):
        return value.isoformat("seconds")
    return number(value) if isinstance(value, float) and not math.isnan(value) else ""


def pvalue(log10_p: float) -> str:
    """Return a p-value from its logarithm, however small: 2.4e-900."""
    if math.isnan(log10_p):
        return ""
    if log10_p >= -3:
        return f"{10**log10_p:.2g}"
    exponent = math.floor(log10_p)
    mantissa, carry = f"{10 ** (log10_p - exponent):.1e}".split("e")
    return f"{mantissa}e{exponent + int(carry)}"


def shortened(text: str, most: int) -> str:
    """Return text cut to ``most`` characters, the last of them an ellipsis."""
    return text if len(text) <= most else text[: most - 1] + "…"


def counted(n: int, noun: str) -> str:
    """Return a number with its noun: 1 row, 2,000 classes."""
    return f"{n:,} {noun if n == 1 else plural(noun)}"


def plural(noun: str) -> str:
    """Return the plural of one of chisift's own nouns."""
    return noun + ("es" if noun.endswith("s") else "s")


def listed(items: Iterable[str], most: int = 5, gap: str = ", ") -> str:
    """Return the first few, and how many more there are."""
    items = list(items)
    return gap.join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def width_of(text: str) -> int:
    """Return how many cells of a terminal printable text takes: two for 中, none for an accent."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


@dataclass(frozen=True)
class PrintedColumn:
    """A column of a printed table: its heading and then its cells, as printable text."""

    texts: list[str]
    is_numeric: bool = False

    @classmethod
    def of(
        cls,
        heading: str,
        values: "Array",
        write_number: Callable[[float], str] = number,
        write_text: Callable[[object], str] = printable,
    ) -> "PrintedColumn":
        """Write out an array, with nothing for None and NaN."""
        if is_numeric := values.dtype.kind in "fiu":
            cells = ["" if math.isnan(value) else write_number(value) for value in values.tolist()]
        else:
            cells = ["" if value is None else write_text(value) for value in values.tolist()]
        return cls([heading, *cells], is_numeric)

    def joined(self, word: str, other: "PrintedColumn", heading: str) -> "PrintedColumn":
        """Return the cells of two columns as one, such as ``2 to 5``."""
        pairs = zip(self.texts[1:], other.texts[1:], strict=True)
        return PrintedColumn([heading, *(a and a + word + b for a, b in pairs)], self.is_numeric)

    @cached_property
    def width(self) -> int:
        """The width of the widest text."""
        return max(map(width_of, self.texts))

    def aligned(self) -> list[str]:
        """Return the texts padded to one width: numbers to the right, and words to the left."""
        pad = str.rjust if self.is_numeric else str.ljust
        return [pad(text, self.width + len(text) - width_of(text)) for text in self.texts]


def table_lines(columns: Iterable[PrintedColumn]) -> list[str]:
    """Return a table's line of headings, and then a line for each row.

    >>> terms = PrintedColumn(["term", "猫", "kitten"])
    >>> table_lines([terms, PrintedColumn(["n", "5", "12"], is_numeric=True)])
    ['term     n', '猫       5', 'kitten  12']
    """
    rows = zip(*(column.aligned() for column in columns), strict=True)
    return [GAP.join(row).rstrip(" ") for row in rows]


@contextmanager
def progress_bar(
    title: str, total: float | None, shown: bool | None = None
) -> Iterator[Callable[[float, str], None]]:
    """Yield a function of the work just done and a remark. By default only terminals show it."""
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules if shown is None else shown):
        yield lambda work, remark: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    remarks = TextColumn("{task.description}", markup=False)
    columns = (title, BarColumn(), TimeElapsedColumn(), remarks)
    with Progress(*columns, console=Console(stderr=True), transient=shown is None) as bar:
        task = bar.add_task("", total=total)
        yield lambda work, remark: bar.update(task, advance=work, description=remark)


def records(columns: Mapping[str, "Array"]) -> list["Plain"]:
    """Return a table's rows as dictionaries of plain Python values."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
