"""A progress bar on standard error, for a person who is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
