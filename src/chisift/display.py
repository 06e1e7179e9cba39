"""Writing numbers, users' text and progress for people to read."""

import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chisift.arrays import Array, Plain

#: Control characters, and those that reorder or break a line.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    """Return text that a terminal will show and not obey."""
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(value))


def number(value: float) -> str:
    """Return a score or a count to about four figures, without an exponent where it can."""
    if value == 0 or 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4g}"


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
    return f"{n:,} {noun}" + ("" if n == 1 else "es" if noun.endswith("s") else "s")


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
