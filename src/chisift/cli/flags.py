"""The flags that commands share. Those of the library's own options are made from `Options`.

A command stacks the groups that it takes, such as `reading` and `scoring`, above `gathered`, and
is then called with one `Flags`. The library is imported only on demand, to keep ``--help`` quick.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from chisift.cli import declaring
from chisift.cli.declaring import (
    COLUMNS,
    FILES,
    OWN,
    RESULTS,
    ROWS,
    RUNNING,
    SCORING,
    TABLES,
    TEXT,
    Decorator,
    together,
    up_to,
    whole,
)
from chisift.files.formats import FORMATS
from chisift.files.readers import ReadOptions, Roles
from chisift.options import (
    Flag,
    LevelOptions,
    MeasureOptions,
    Options,
    RuleOptions,
    TermOptions,
    option,
    picked,
)


@dataclass(kw_only=True)
class _FileFlags:
    """How files are laid out."""

    input_format: str | None = option(
        None, "--input-format", "By default, what the file's name says.", choices=FORMATS
    )
    header: bool = option(
        True, "--no-header", "The first row is data, so columns go by number.", sets=False
    )
    skip_rows: int = option(0, "--skip-rows N", "Skip N rows below the header.")
    encoding: str = option(ReadOptions.encoding, "--encoding NAME", "By default UTF-8.")
    delimiter: str | None = option(
        None, "--delimiter CHAR", "What separates cells, such as ';' or tab."
    )
    quote: str | None = option(
        None, "--quote MARK", "What quotes cells: double, single, none or a character."
    )
    sheet: str | None = option(None, "--sheet NAME", "The sheet of a workbook, by name or number.")
    label_from: str | None = option(
        None,
        "--label-from",
        "For text files: the class is the name of the file, or of its folder.",
        choices=("file", "folder"),
    )
    lines: bool = option(False, "--lines", "For text files: each line is a document.")


@dataclass(kw_only=True)
class Flags(_FileFlags, Options):
    """What a command was given. A flag that was left out, or that it lacks, has its default."""

    files: tuple[str, ...]
    #: The names of those that were typed.
    typed: frozenset[str] = frozenset()

    label: str | None = option(
        None, "--label COLUMN", "The column of classes (y), by name or number from 1."
    )
    exclude: tuple[str, ...] = option(
        (), "--exclude COLUMN", "Leave this column out; may be repeated.", repeats=True
    )
    label_separator: str | None = option(
        None, "--label-separator TEXT", "What separates several labels in one cell."
    )
    weight: str | None = option(None, "--weight COLUMN", "A weight for each row (sample_weight).")
    given: tuple[str, ...] = option(
        (),
        "--given COLUMN",
        "Test what each feature adds to this covariate; may be repeated.",
        repeats=True,
    )
    groups: str | None = option(
        None,
        "--groups COLUMN",
        "Which rows share a speaker, patient or customer. Rows are otherwise taken as independent.",
    )
    scheduler: str | None = option(
        None, "--scheduler ADDRESS", "Count the files on this Dask cluster."
    )
    output: str | None = option(
        None,
        "-o --output FILE",
        "Write here: as text, .csv, .json, .xlsx, or a .png, .svg or .pdf picture.",
    )
    format: str | None = option(
        None,
        "--format",
        "By default a table, or what --output's name says.",
        choices=("table", "csv", "json"),
    )
    report: str | None = option(
        None, "--report FILE", "Also write a self-contained HTML page of aggregates."
    )
    passages: bool = option(False, "--passages", "Quote passages of the texts in the report.")
    formula_guard: bool = option(
        True,
        "--formula-guard/--no-formula-guard",
        "In CSV, put an apostrophe before text that a spreadsheet would run (the default). Turn it "
        "off for files that only programs read.",
    )

    @property
    def inputs(self) -> list[str]:
        """The files that are read."""
        return [*self.files, *_words(self.stop_words)]

    @property
    def paths(self) -> list[str]:
        """All the files that these flags name."""
        return [*self.inputs, *filter(None, (self.output, self.report))]

    @property
    def layout(self) -> ReadOptions:
        """How the files are laid out."""
        return picked(ReadOptions, vars(self), format=self.input_format)

    @property
    def roles(self) -> Roles:
        """What the columns are for."""
        columns = {name: _words(getattr(self, name)) for name in ("text", "numeric", "nominal")}
        is_measured = bool(self.label_bins) or self.combine == "trend"
        return picked(Roles, vars(self), label_is_measured=is_measured, **columns)

    def as_options(self) -> Options:
        """Return the library's options, with any file of stop words read."""
        return picked(Options, vars(self), stop_words=_stop_words(*_words(self.stop_words)))


def _words(value: object) -> tuple[str, ...]:
    """Return what was typed after a flag whose option also takes other types in Python."""
    return () if value is None else value if isinstance(value, tuple) else (str(value),)


def _stop_words(given: str | None = None) -> str | list[str] | None:
    """Return the language that ``--stop-words`` names, or the words in the file that it names."""
    from chisift.text.languages import LANGUAGES

    if given is None or given.lower() == "english":
        return given and "english"
    if given.lower() in LANGUAGES and not Path(given).is_file():
        return given.lower()
    try:
        return Path(given).read_text("utf-8-sig").replace(",", " ").split()
    except (FileNotFoundError, IsADirectoryError):
        raise ValueError(
            f"--stop-words takes a language such as english or a file, and {given} is neither."
        ) from None
    except UnicodeError:
        raise ValueError(f"{given} is not UTF-8 text. Save it as UTF-8.") from None


FLAGS: dict[str, Flag] = {
    each.name: each.metadata["flag"] for each in fields(Flags) if each.metadata
}
#: How Click reads the values that are not plain text.
_READINGS: dict[str, dict[str, object]] = {
    "alpha": {"type": up_to(1)},
    "bins": {"callback": declaring.bin_rule},
    "k": {"type": whole(1)},
    "label_bins": {"type": whole(2, 1000)},
    "max_df": {"type": declaring.rows_or_share},
    "min_df": {"type": declaring.rows_or_share},
    "n_threads": {"type": whole(1)},
    "ngram_range": {"type": declaring.ngram_range},
    "percentile": {"type": up_to(100)},
    "skip_rows": {"type": whole(0)},
    "threshold": {"type": float},
}


def names_in(*wanted: str | type) -> Iterator[str]:
    """Yield some options that have flags, given by name or as whole groups."""
    for each in wanted:
        yield from [each] if isinstance(each, str) else (f.name for f in fields(each) if f.metadata)


def declared(heading: str, *wanted: str | type) -> Decorator:
    """Give a command the flags of some options, under a heading of its help."""

    def flag(name: str) -> Decorator:
        usage, help, choices, _, repeats = FLAGS[name]
        if choices:
            return declaring.choice(f"{name} {usage}", choices, help, heading)
        settings = {"multiple": True} if repeats else {"default": None}
        return declaring.option(
            f"{name} {usage}", help, heading, **settings, **_READINGS.get(name, {})
        )

    return together(*map(flag, names_in(*wanted)))


def gathered(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a command the flags that commands share as one `Flags`, and its own by name."""

    @functools.wraps(command)
    def run(files: tuple[str, ...], **given: Any) -> None:
        values = {name: given.pop(name) for name in FLAGS if name in given}
        typed: dict[str, Any] = {
            name: FLAGS[name].sets if value is True else value
            for name, value in values.items()
            if value not in (None, ())
        }
        flags = Flags(files=files, typed=frozenset(typed), **typed)
        if flags.n_threads:
            import pyarrow as pa

            pa.set_cpu_count(flags.n_threads)  # Arrow reads files with a pool of its own
        command(flags, **given)

    return run


reading = together(
    click.argument("files", nargs=-1, required=True, type=declaring.filled),
    declared(COLUMNS, "label", "text", "exclude", "label_separator", "label_bins"),
    declared(FILES, _FileFlags),
)
rule = declared(OWN, RuleOptions, "pairs")
weight = declared(ROWS, "weight", "weight_type")
design = declared(ROWS, "given", "groups")
terms = declared(TEXT, TermOptions)
families = declared(TEXT, "families")
levels = declared(TABLES, LevelOptions, "missing")
merge = declared(TABLES, "merge")
min_df = declared(SCORING, "min_df")
scoring = together(
    declared(SCORING, "method", "combine", "min_df", "max_df", MeasureOptions), design
)
resources = declared(RUNNING, "n_threads", "memory_limit")
scheduler = declared(RUNNING, "scheduler")
formula_guard = declared(RESULTS, "formula_guard")
results = declared(RESULTS, "output", "format", "report", "formula_guard")
passages = declared(RESULTS, "passages")
