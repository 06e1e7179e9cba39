"""What the flags ask to have counted and scored."""

from pathlib import Path
from typing import Any

from chisift.cli.flags import Flags
from chisift.counting.cells import Wanted
from chisift.counting.plan import Plan
from chisift.scoring.request import DEFAULT_METHODS, Request
from chisift.text.counting import TextPlan
from chisift.text.options import TermOptions


def request_for(flags: Flags, kind: str, **more: Any) -> Request:
    """Return the method and its options, with the default method for this kind of input."""
    method = flags["method"] or DEFAULT_METHODS[kind]
    return Request.of(flags | {"method": method, "k": 0, "n_threads": flags["threads"]} | more)


def plan_for(flags: Flags, kind: str, request: Request, everything: bool) -> Plan | TextPlan:
    """Return how to count what a request needs, or all that any method of its kind does."""
    # Lists by class show each feature's rows, whatever the method reads.
    wanted = Wanted(sums=everything or request.wanted.sums)
    if kind == "text":
        return text_plan(flags, wanted)
    options = (flags["bins"] or 10, flags["missing"] or "level")
    return Plan(wanted, request.categorical, *options, n_threads=flags["threads"])


def text_plan(flags: Flags, wanted: Wanted = Wanted()) -> TextPlan:  # noqa: B008 - it is frozen
    """Return how texts are to be counted."""
    analysis = TermOptions.of(term_options(flags))
    return TextPlan(analysis, wanted, flags["memory_limit"], flags["threads"])


def term_options(flags: Flags) -> dict[str, Any]:
    """Return the arguments of `chisift.count_text` that the flags set."""
    return {
        "ngram_range": flags["ngrams"] or (1, 1),
        "stop_words": flags["stop_words"],
        "lowercase": not flags["keep_case"],
        "strip_accents": "unicode" if flags["strip_accents"] else None,
    }


def read_stop_words(given: str | None) -> str | list[str] | None:
    """Return the words in the file that ``--stop-words`` names, if it names one."""
    if given is None or given.lower() == "english":
        return given and "english"
    try:
        return Path(given).read_text("utf-8-sig").replace(",", " ").split()
    except (FileNotFoundError, IsADirectoryError):
        raise ValueError(f"--stop-words takes english or a file, and {given} is neither.") from None
    except UnicodeError:
        raise ValueError(f"{given} is not UTF-8 text. Save it as UTF-8.") from None
