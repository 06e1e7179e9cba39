"""Notes, warnings and errors, on standard error.

Notes and warnings are held until the command succeeds, so that a mistake gives one message alone.
"""

import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from chisift.cli.wording import with_flags
from chisift.display import printable
from chisift.errors import DataError


@dataclass
class Transcript:
    """What one command was given, and has to say."""

    arguments: list[str]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    #: Taken for good by the first thread that compiles.
    compiling: threading.Lock = field(default_factory=threading.Lock)


_running: list[Transcript] = []


@contextmanager
def collecting(arguments: list[str]) -> Iterator[None]:
    """Keep a transcript of a command, Python's warnings included."""
    _running.append(Transcript(arguments))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: hold(warnings=[str(message)])
            yield
    finally:
        _running.pop()


def transcript() -> Transcript:
    """Return that of the running command."""
    return _running[-1]


def note(*lines: str) -> None:
    """Say something at once."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def hold(notes: Iterable[str] = (), warnings: Iterable[str] = ()) -> None:
    """Keep, once each, things worth knowing and things that may change how the result is read."""
    held = transcript()
    worded = (with_flags(warning, held.arguments) for warning in warnings)
    held.notes = list(dict.fromkeys([*held.notes, *notes]))
    held.warnings = list(dict.fromkeys([*held.warnings, *worded]))


def conclude(*lines: str) -> None:
    """Say all that was held, and then these lines."""
    held = transcript()
    note(*(f"Note: {each}" for each in held.notes))
    note(*(f"Warning: {warning}" for warning in held.warnings), *lines)


def error(problem: object) -> None:
    """Say why the command stops."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}. Check the name and its permissions."
    if isinstance(problem, DataError):
        problem = problem.shifted(rows=1)  # people count a file's rows from 1
    text = with_flags(str(problem), transcript().arguments)
    note(f"Error: {text or 'There is not enough memory.'}")


def compiling() -> None:
    """Say, once, why this run is slow."""
    if _running and transcript().compiling.acquire(blocking=False):
        note("Compiling for this machine. Later runs start at once.")
