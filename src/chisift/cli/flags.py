"""The flags: their declarations, and their values."""

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import click

from chisift.files.readers import FORMATS, ReadOptions, Roles

Decorator: TypeAlias = Callable[[Any], Any]


@dataclass(frozen=True)
class Flags:
    """What a command was given. A flag that was left out, or that it lacks, is empty."""

    files: tuple[str, ...]
    text: tuple[str, ...] = ()
    label: str | None = None
    label_separator: str | None = None
    exclude: tuple[str, ...] = ()
    weight: str | None = None
    no_header: bool = False
    input_format: str | None = None
    encoding: str = ReadOptions.encoding
    delimiter: str | None = None
    quote: str | None = None
    sheet: str | None = None
    label_from: str | None = None
    lines: bool = False
    skip_rows: int = 0
    given: tuple[str, ...] = ()

    ngrams: tuple[int, int] | None = None
    stop_words: str | None = None
    keep_case: bool = False
    strip_accents: bool = False
    stem: str | None = None
    emoji: bool = False
    tokenizer: str | None = None
    bins: int | str | None = None
    missing: str | None = None
    numeric: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    label_bins: int | None = None

    method: str | None = None
    combine: str | None = None
    yates: bool = False
    exact: bool | None = None
    min_df: float | None = None
    max_df: float | None = None

    threads: int | None = None
    memory_limit: str | None = None
    scheduler: str | None = None
    format: str | None = None
    output: str | None = None
    report: str | None = None

    @property
    def paths(self) -> list[str]:
        """The files that these flags name."""
        return [*self.files, *filter(None, (self.stop_words, self.output, self.report))]

    @property
    def layout(self) -> ReadOptions:
        return ReadOptions(
            self.input_format,
            not self.no_header,
            self.encoding,
            self.delimiter,
            self.quote,
            self.sheet,
            label_from=self.label_from,
            lines=self.lines,
            skip_rows=self.skip_rows,
        )

    @property
    def roles(self) -> Roles:
        return Roles(
            self.text,
            self.label,
            self.weight,
            self.exclude,
            self.label_separator,
            given=self.given,
            nominal=self.nominal,
            label_is_measured=bool(self.label_bins),
        )


def gathered(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a command the flags that commands share as one `Flags`, and its own by name."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        shared = {each.name: given.pop(each.name) for each in fields(Flags) if each.name in given}
        command(Flags(**shared), **given)

    return run


def together(*decorators: Decorator) -> Decorator:
    """Make one decorator of several, which ``--help`` lists in this order."""

    def decorate(command: object) -> object:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def option(declaration: str, help: str, **settings: Any) -> Decorator:
    """Declare a flag as ``--help`` shows it: ``"-o --output FILE"``, or a switch: ``"--yates"``."""
    *names, last = declaration.split()
    if last.startswith("-"):
        return click.option(*names, last, is_flag=True, help=help, **settings)
    settings.setdefault("type", _filled)
    return click.option(*names, metavar=last, help=help, **settings)


def choice(name: str, choices: tuple[str, ...], help: str) -> Decorator:
    """Declare a flag that takes one of a few words."""
    return click.option(*name.split(), type=click.Choice(choices), help=help)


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


def _filled(text: str) -> str:
    """Refuse the empty value that a shell's unset variable leaves."""
    if not text:
        raise ValueError("it is empty.")
    return text


def _frequency(text: str) -> float:
    if text.isdecimal():
        return whole(0)(text)
    if not re.fullmatch(r"0?\.\d+|1\.0+", text):
        raise ValueError(f"{text!r} is neither a number of rows nor a share such as 0.01.")
    return float(text)


def _bins(text: str) -> int | str:
    return "mdl" if text.lower() == "mdl" else whole(2, 1000)(text)


def _ngrams(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(?:(\d{1,3}) ?[-,:] ?)?(\d{1,3})", text)
    if found is None or not 1 <= int(found[1] or 1) <= int(found[2]):
        raise ValueError(f"{text!r} is neither a number such as 2 nor a range such as 2-3.")
    return int(found[1] or 1), int(found[2])


reading = together(
    click.argument("files", nargs=-1, required=True, type=_filled),
    option("--text COLUMN", "A column of text, by name or number; may be repeated.", multiple=True),
    option("--label COLUMN", "The column of classes."),
    option("--label-separator TEXT", "What stands between several labels in one cell."),
    option("--label-bins N", "Cut a numeric label into this many classes.", type=whole(2, 1000)),
    choice("--label-from", ("file", "folder"), "Name each text's class after its file or folder."),
    option("--lines", "Each line of a text file is a document."),
    option("--skip-rows N", "Leave out this many rows below the header.", type=whole(0), default=0),
    option("--exclude COLUMN", "A column to leave out; may be repeated.", multiple=True),
    option("--no-header", "The first row is data. Give columns by number."),
    choice("--input-format", FORMATS, "By default, what the file's name says."),
    option("--encoding NAME", "The files' encoding; by default UTF-8.", default=Flags.encoding),
    option("--delimiter CHAR", "What separates cells, such as ';' or tab."),
    option("--quote CHAR", "What quotes cells, or none."),
    option("--sheet NAME", "The sheet of a workbook, by name or number."),
)
weight = option("--weight COLUMN", "A column with a weight for each row.")
terms = together(
    option("--ngrams N", "Terms of 1 to N words, or a range such as 2-3.", type=_ngrams),
    option("--stop-words LIST", "Words to drop: a language, or a file of them."),
    option("--keep-case", "Tell capitals from small letters."),
    option("--strip-accents", "Treat é as e."),
    option("--stem LANGUAGE", "Make one term of a word's forms."),
    option("--emoji", "Count each emoji as a term."),
    choice("--tokenizer", ("jieba",), "Cut Chinese into words with jieba."),
)
levels = together(
    option("--bins N", "Bins for measurements: by default 10; or mdl, as in Weka.", type=_bins),
    option(
        "--numeric COLUMN", "Read this column as a measurement; may be repeated.", multiple=True
    ),
    option("--nominal COLUMN", "Read this column as levels; may be repeated.", multiple=True),
    choice("--missing", ("level", "drop", "spread"), "What empty cells are; by default a level."),
)
min_df = option("--min-df N", "Skip features in fewer rows; 0.01 is a share.", type=_frequency)
given = option("--given COLUMN", "Test features given this column; may be repeated.", multiple=True)
scoring = together(
    option("--method NAME", "The measure; `chisift methods` lists them."),
    option("--combine HOW", "From classes to one ranking; `chisift methods` lists the ways."),
    option("--yates", "Apply the continuity correction."),
    click.option(
        "--exact/--no-exact",
        default=None,
        help="Fisher's p-values; or, even for --alpha, the textbook ones.",
    ),
    given,
    min_df,
    option("--max-df N", "Skip features in more rows; 0.9 is a share.", type=_frequency),
)
resources = together(
    option("--threads N", "By default, all usable cores.", type=whole(1)),
    option(
        "--memory-limit SIZE", "The vocabulary's budget, such as 2GB; by default half of memory."
    ),
)
scheduler = option("--scheduler ADDRESS", "Spread the files over this running Dask cluster.")
results = together(
    choice(
        "--format", ("table", "csv", "json"), "By default a table, or what --output's name says."
    ),
    option(
        "-o --output FILE",
        "Write here: as text, .csv, .json, .xlsx, or a .png, .svg or .pdf picture.",
    ),
    option("--report FILE", "Also write a self-contained HTML page."),
)
