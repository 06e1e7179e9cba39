"""Notes, warnings and errors, on standard error.

Notes and warnings are held until the command succeeds, so that a mistake gives one message alone.
"""

import shlex
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from chisift.cli.flags import FLAGS
from chisift.display import printable
from chisift.errors import DataError, Option, spelt

if TYPE_CHECKING:
    from chisift.results.report.page import Heading

#: What stands for an option in a message, where that is not the flag of the same name.
_SPELLINGS = {
    "sample_weight": "--weight",
    "classes": "--class",
    "cv": "--folds",
    "n_jobs": "--threads",
    "count_text": "--text",
    "random_state": "--seed",
    "X": "the file",
    "y": "the file",
    "categorical": "a --method for categories",
}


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
            warnings.showwarning = lambda message, *_, **__: hold(warnings=[worded(message)])
            yield
    finally:
        _running.pop()


def transcript() -> Transcript:
    """Return that of the running command."""
    return _running[-1]


def worded(said: str | BaseException) -> str:
    """Return a message on one line, with flags for the options that it names."""
    return spelt(said, _flag).replace("\n", " ")


def _flag(option: Option) -> str:
    name, value = option.name, option.value
    if name == "method" and transcript().arguments[:1] == ["compare"]:
        name = "methods"
    flag = _SPELLINGS.get(name) or f"--{'no-' * (value is False)}{name.replace('_', '-')}"
    if name in FLAGS and "/" not in FLAGS[name].usage:
        flag = [word for word in FLAGS[name].usage.split() if word.startswith("-")][-1]
    return flag if value is None or isinstance(value, bool) else f"{flag} {shlex.quote(str(value))}"


def note(*lines: str) -> None:
    """Say something at once."""
    for line in lines:
        print(printable(line), file=sys.stderr)


def hold(notes: Iterable[str] = (), warnings: Iterable[str] = ()) -> None:
    """Keep, once each, things worth knowing and things that may change how the result is read."""
    held = transcript()
    held.notes = list(dict.fromkeys([*held.notes, *map(worded, notes)]))
    held.warnings = list(dict.fromkeys([*held.warnings, *map(worded, warnings)]))


def conclude(*lines: str) -> None:
    """Say all that was held, and then these lines."""
    held = transcript()
    note(*(f"Note: {each}" for each in held.notes))
    note(*(f"Warning: {warning}" for warning in held.warnings), *lines)


def error(problem: str | BaseException) -> None:
    """Say why the command stops."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}. Check the name and its permissions."
    elif isinstance(problem, OSError) and problem.strerror:
        problem = problem.strerror
    if isinstance(problem, DataError):
        problem = problem.shifted(rows=1)  # people count a file's rows from 1
    text = worded(problem)
    note(f"Error: {text or 'There is not enough memory.'}")


def compiling() -> None:
    """Say, once, why this run is slow."""
    if _running and transcript().compiling.acquire(blocking=False):
        from chisift.kernels.runtime.jit import cache_folder

        outlook = (
            "Later runs start at once."
            if cache_folder()
            else "Every run will, as no folder for the cache can be written. "
            "Name one in NUMBA_CACHE_DIR."
        )
        note(f"Compiling for this machine. {outlook}")


def heading(summary: list[str], paths: list[str]) -> "Heading":
    """Return what a page says of the running command."""
    from chisift.results.report.page import Heading

    said = transcript()
    return Heading(
        summary, said.notes, said.warnings, shlex.join(["chisift", *said.arguments]), paths, _flag
    )
