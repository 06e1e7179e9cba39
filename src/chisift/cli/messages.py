"""Notes, warnings and errors, on standard error and in the command line's own terms."""

import functools
import re
import sys

from chisift.display import printable
from chisift.errors import DataError

#: The library's messages name arguments; here each is a flag.
_FLAGS = {
    "ngram_range": "--ngrams",
    "sample_weight": "--weight",
    "y has only one class": "There is only one class",
    "Drop it, score": "Leave it out with --exclude, score",
    "chisift.count_text": "--text",
    "Lower cv": "Lower --folds",
    "yates=True": "--yates",
    " and token_pattern": "",
    **{name: "--" + name.replace("_", "-") for name in ("min_df", "max_df", "stop_words")},
    "memory_limit": "--memory-limit",
}
_QUOTED_OR_ARGUMENT = re.compile(
    r"\b(method|combine)='(\w+)'|'[^' ]*'|(?<![/.-])\b(" + "|".join(map(re.escape, _FLAGS)) + r")\b"
)
#: Warnings shown so far, for a report to repeat.
warned: list[str] = []


def note(text: object) -> None:
    """Say something that the user may want to know."""
    print(printable(text), file=sys.stderr)


def warning(message: object) -> None:
    """Say, once, something that may change how the result is read."""
    if (text := _with_flags(message)) not in warned:
        warned.append(text)
        note(f"Warning: {text}")


def error(problem: object) -> None:
    """Say why the command stops."""
    if isinstance(problem, OSError) and problem.filename:
        problem = f"{problem.filename}: {problem.strerror}. Check the name and its permissions."
    if isinstance(problem, DataError):
        problem = problem.shifted(rows=1)  # people count a file's rows from 1
    note(f"Error: {_with_flags(problem) or 'There is not enough memory.'}")


@functools.cache
def compiling() -> None:
    """Say, once, why this run is slow."""
    note("Compiling for this machine. Later runs start at once.")


def _with_flags(message: object) -> str:
    def flag(found: re.Match[str]) -> str:
        return f"--{found[1]} {found[2]}" if found[1] else _FLAGS.get(found[3], found[0])

    return _QUOTED_OR_ARGUMENT.sub(flag, " ".join(str(message).split("\n")))
