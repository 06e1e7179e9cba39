"""Declaring a command and its flags to Click: their headings in ``--help``, and their values."""

import math
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Any], Any]


class _Flag(click.Option):
    """A flag that knows its heading in ``--help``."""

    def __init__(self, *names: Any, heading: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.heading = heading


class _Command(click.Command):
    """A command whose help lists its own flags, and then the shared ones under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for flag in self.get_params(ctx):
            if isinstance(flag, click.Option) and (record := flag.get_help_record(ctx)):
                sections[flag.heading if isinstance(flag, _Flag) else RUNNING].append(record)
        for heading in filter(sections.get, _HEADINGS):
            with formatter.section(heading):
                formatter.write_dl(sections[heading])


_HEADINGS = OWN, COLUMNS, RESULTS, SCORING, ROWS, TEXT, TABLES, FILES, RUNNING = (
    "Options",
    "Which columns to use",
    "Where the result goes",
    "How features are scored",
    "Weights, covariates and groups",
    "How text becomes terms",
    "How a table's columns become levels",
    "How files are read",
    "Running",
)


def command(name: str | None = None, short_help: str | None = None) -> Callable[..., click.Command]:
    """Declare a command, as ``click.command`` does."""
    return click.command(name, cls=_Command, short_help=short_help)


def together(*decorators: Decorator) -> Decorator:
    """Make one decorator of several, which ``--help`` lists in this order."""

    def decorate(command: object) -> object:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def option(declaration: str, help: str, heading: str = OWN, **settings: Any) -> Decorator:
    """Declare a flag as ``--help`` shows it: ``"-o --output FILE"``, or a switch: ``"--yates"``."""
    *names, last = declaration.split()
    if last.startswith("-"):
        names, settings = [*names, last], settings | {"is_flag": True}
    else:
        settings = {"type": filled, "metavar": last} | settings
    return click.option(*names, cls=_Flag, heading=heading, help=help, **settings)


def choice(name: str, choices: tuple[str, ...], help: str, heading: str = OWN) -> Decorator:
    """Declare a flag that takes one of a few words."""
    return option(f"{name} [{'|'.join(choices)}]", help, heading, type=click.Choice(choices))


# Reading their values


def whole(least: int, most: int = 2**31 - 1) -> Callable[[object], int]:
    """Return the type of a flag that takes a whole number."""

    def number(text: object) -> int:
        if not (str(text).isdecimal() and least <= int(str(text)) <= most):
            raise ValueError(f"{text!r} is not a whole number from {least} to {most:,}.")
        return int(str(text))

    return number


def up_to(most: float) -> Callable[[str], float]:
    """Return the type of a flag that takes a number above 0."""

    def number(text: str) -> float:
        with suppress(ValueError):
            if 0 < float(text) <= most:
                return float(text)
        raise ValueError(f"{text!r} is not a number above 0 and up to {most}.")

    return number


def filled(text: str) -> str:
    """Refuse the empty value that a shell's unset variable leaves."""
    if not text:
        raise ValueError("it is empty.")
    return text


def rows_or_share(text: str) -> float:
    if text.isdecimal():
        return whole(0)(text)
    if not re.fullmatch(r"0?\.\d+|1\.0+", text):
        raise ValueError(f"{text!r} is neither a number of rows nor a share such as 0.01.")
    return float(text)


def ngram_range(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(?:(\d{1,3}) ?[-,:] ?)?(\d{1,3})", text)
    if found is None or not 1 <= int(found[1] or 1) <= int(found[2]):
        raise ValueError(f"{text!r} is neither a number such as 2 nor a range such as 2-3.")
    return int(found[1] or 1), int(found[2])


def bin_rule(
    _context: click.Context, _flag: click.Parameter, given: tuple[str, ...]
) -> int | str | dict[str, list[float]] | None:
    """Read every ``--bins``: one rule for all the columns, or the edges of some."""
    try:
        if all("=" in text for text in given):
            return dict(map(_edges, given)) or None
        if any("=" in text for text in given):
            raise ValueError("give one rule for all the columns or the edges of some, not both.")
        return "mdl" if given[-1].lower() == "mdl" else whole(2, 1000)(given[-1])
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _edges(text: str) -> tuple[str, list[float]]:
    column, _, listed = text.rpartition("=")
    with suppress(ValueError):
        edges = [float(edge) for edge in listed.split(",")]
        if column and all(map(math.isfinite, edges)) and edges == sorted(set(edges)):
            return column, edges
    raise ValueError(f"{text!r} is not a column and its rising edges, such as tenure=12,24,48.")
