"""The flags that commands share: how they are declared, and the library's options that they make.

A command stacks the groups that it takes, such as `reading` and `scoring`, above `gathered`, and
is then called with one `Flags`. The library is imported only on demand, to keep ``--help`` quick.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from chisift.files.readers import FORMATS, ReadOptions, Roles

if TYPE_CHECKING:
    from chisift.columns.options import ColumnOptions
    from chisift.scoring.method import Method
    from chisift.text.analyzer import Analyzer

Decorator: TypeAlias = Callable[[Any], Any]


@dataclass(frozen=True)
class Flags:
    """What a command was given. A flag that was left out, or that the command lacks, is empty."""

    files: tuple[str, ...]
    text: tuple[str, ...] = ()
    label: str | None = None
    label_separator: str | None = None
    label_bins: int | None = None
    label_from: str | None = None
    exclude: tuple[str, ...] = ()

    no_header: bool = False
    input_format: str | None = None
    encoding: str = ReadOptions.encoding
    delimiter: str | None = None
    quote: str | None = None
    sheet: str | None = None
    lines: bool = False
    skip_rows: int = 0

    weight: str | None = None
    weight_type: str | None = None
    given: tuple[str, ...] = ()
    groups: str | None = None

    ngrams: tuple[int, int] | None = None
    stop_words: str | None = None
    keep_case: bool = False
    strip_accents: bool = False
    strip_markup: bool = False
    stem: str | None = None
    emoji: bool = False
    tokenizer: str | None = None
    families: bool = False

    bins: int | str | Mapping[str, list[float]] | None = None
    missing: str | None = None
    numeric: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    decimal: str | None = None
    dayfirst: bool | None = None
    merge: bool = False

    method: str | None = None
    combine: str | None = None
    yates: bool = False
    exact: bool = True
    min_df: float | None = None
    max_df: float | None = None

    threads: int | None = None
    memory_limit: str | None = None
    scheduler: str | None = None
    format: str | None = None
    output: str | None = None
    report: str | None = None
    passages: bool = False
    formula_guard: bool = True

    @property
    def paths(self) -> list[str]:
        """The files that these flags name."""
        return [*self.files, *filter(None, (self.stop_words, self.output, self.report))]

    @property
    def layout(self) -> ReadOptions:
        """How the files are laid out."""
        return ReadOptions(
            format=self.input_format,
            header=not self.no_header,
            encoding=self.encoding,
            delimiter=self.delimiter,
            quote=self.quote,
            sheet=self.sheet,
            label_from=self.label_from,
            lines=self.lines,
            skip_rows=self.skip_rows,
            decimal=self.decimal,
        )

    @property
    def roles(self) -> Roles:
        """What the columns are for."""
        return Roles(
            text=self.text,
            label=self.label,
            weight=self.weight,
            exclude=self.exclude,
            label_separator=self.label_separator,
            given=self.given,
            label_is_measured=bool(self.label_bins),
            groups=self.groups,
            nominal=self.nominal,
            numeric=self.numeric,
        )

    def as_method(self) -> "Method":
        """Return the method as it was asked for. `defaults.resolve` names one if no flag did."""
        from chisift.scoring.method import Method

        return Method(
            name=self.method,
            combine=self.combine,
            yates=self.yates,
            exact=self.exact,
            min_df=self.min_df,
            max_df=self.max_df,
            missing=self.missing,
            merge=self.merge,
            families=self.families,
            weight_type=self.weight_type,
            memory_limit=self.memory_limit,
            n_threads=self.threads,
            conditional=bool(self.given),
            grouped=self.groups is not None,
        )

    def as_analyzer(self) -> "Analyzer":
        """Return what a term is."""
        from chisift.text.analyzer import Analyzer

        return Analyzer(
            ngram_range=self.ngrams or Analyzer.ngram_range,
            stop_words=_stop_words(self.stop_words),
            lowercase=not self.keep_case,
            strip_accents="unicode" if self.strip_accents else None,
            tokenizer=self.tokenizer,
            stem=self.stem,
            emoji=self.emoji,
            strip_markup=self.strip_markup,
        )

    def as_column_options(self, in_file: Callable[[str], str] = str) -> "ColumnOptions":
        """Return how a table's columns are read. ``in_file`` spells a name as the file does."""
        from chisift.columns.options import ColumnOptions

        bins = self.bins
        if isinstance(bins, Mapping):
            bins = {in_file(name): edges for name, edges in bins.items()}
        return ColumnOptions(
            bins=bins or ColumnOptions.bins,
            missing=self.missing or ColumnOptions.missing,
            numeric=list(map(in_file, self.numeric)),
            nominal=list(map(in_file, self.nominal)),
            decimal=self.decimal,
            dayfirst=self.dayfirst,
        )


def _stop_words(given: str | None) -> str | list[str] | None:
    """Return the language that ``--stop-words`` names, or the words in the file that it names."""
    from chisift.text.analyzer import LANGUAGES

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


def gathered(command: Callable[..., None]) -> Callable[..., None]:
    """Hand a command the flags that commands share as one `Flags`, and its own by name."""

    @functools.wraps(command)
    def run(**given: Any) -> None:
        shared = {each.name: given.pop(each.name) for each in fields(Flags) if each.name in given}
        flags = Flags(**shared)
        if flags.threads:
            import pyarrow as pa

            pa.set_cpu_count(flags.threads)  # Arrow reads files with a pool of its own
        command(flags, **given)

    return run


# Declaring flags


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
                sections[flag.heading if isinstance(flag, _Flag) else _RUNNING].append(record)
        for heading in filter(sections.get, _HEADINGS):
            with formatter.section(heading):
                formatter.write_dl(sections[heading])


_HEADINGS = _OWN, _COLUMNS, _RESULTS, _SCORING, _ROWS, _TEXT, _TABLES, _FILES, _RUNNING = (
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


def option(declaration: str, help: str, heading: str = _OWN, **settings: Any) -> Decorator:
    """Declare a flag as ``--help`` shows it: ``"-o --output FILE"``, or a switch: ``"--yates"``."""
    *names, last = declaration.split()
    if last.startswith("-"):
        names, settings = [*names, last], settings | {"is_flag": True}
    else:
        settings = {"type": _filled, "metavar": last} | settings
    return click.option(*names, cls=_Flag, heading=heading, help=help, **settings)


def choice(name: str, choices: tuple[str, ...], help: str, heading: str = _OWN) -> Decorator:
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


def _ngrams(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(?:(\d{1,3}) ?[-,:] ?)?(\d{1,3})", text)
    if found is None or not 1 <= int(found[1] or 1) <= int(found[2]):
        raise ValueError(f"{text!r} is neither a number such as 2 nor a range such as 2-3.")
    return int(found[1] or 1), int(found[2])


def _bins(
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


# The flags

reading = together(
    click.argument("files", nargs=-1, required=True, type=_filled),
    option("--label COLUMN", "The column of classes (y), by name or number from 1.", _COLUMNS),
    option(
        "--text COLUMN",
        "Use only this column, as text; may be repeated. Without it, all columns are used.",
        _COLUMNS,
        multiple=True,
    ),
    option("--exclude COLUMN", "Leave this column out; may be repeated.", _COLUMNS, multiple=True),
    option("--label-separator TEXT", "What separates several labels in one cell.", _COLUMNS),
    option(
        "--label-bins N",
        "Cut a numeric label into N classes, at its quantiles.",
        _COLUMNS,
        type=whole(2, 1000),
    ),
    choice("--input-format", FORMATS, "By default, what the file's name says.", _FILES),
    option("--no-header", "The first row is data, so columns go by number.", _FILES),
    option("--skip-rows N", "Skip N rows below the header.", _FILES, type=whole(0), default=0),
    option("--encoding NAME", "By default UTF-8.", _FILES, default=Flags.encoding),
    option("--delimiter CHAR", "What separates cells, such as ';' or tab.", _FILES),
    option("--quote MARK", "What quotes cells: double, single, none or a character.", _FILES),
    option("--sheet NAME", "The sheet of a workbook, by name or number.", _FILES),
    choice(
        "--label-from",
        ("file", "folder"),
        "For text files: the class is the name of the file, or of its folder.",
        _FILES,
    ),
    option("--lines", "For text files: each line is a document.", _FILES),
)
weight = together(
    option("--weight COLUMN", "A weight for each row (sample_weight).", _ROWS),
    choice(
        "--weight-type",
        ("frequency", "sampling"),
        "Whether a weight counts identical rows or comes from a survey design. By default, whole "
        "weights are frequencies.",
        _ROWS,
    ),
)
given = option(
    "--given COLUMN",
    "Test what each feature adds to this covariate; may be repeated.",
    _ROWS,
    multiple=True,
)
groups = option(
    "--groups COLUMN",
    "Which rows share a speaker, patient or customer. Rows are otherwise taken as independent.",
    _ROWS,
)
terms = together(
    option("--ngrams N", "Terms of 1 to N words, or a range such as 2-3.", _TEXT, type=_ngrams),
    option("--stop-words LIST", "Words to drop: a language, or a file of them.", _TEXT),
    option("--keep-case", "Do not convert text to lower case.", _TEXT),
    option("--strip-accents", "Treat é as e.", _TEXT),
    option(
        "--strip-markup", "Drop HTML tags, decode entities, and make each link one term.", _TEXT
    ),
    option("--stem LANGUAGE", "Count the forms of a word as one term.", _TEXT),
    option("--emoji", "Count each emoji as a term.", _TEXT),
    choice("--tokenizer", ("jieba",), "Cut Chinese into words with jieba.", _TEXT),
)
families = option(
    "--families/--no-families",
    "Offer word families, such as refund*, as features beside the words.",
    _TEXT,
    default=False,
)
levels = together(
    option(
        "--bins RULE",
        "How numbers are binned: into N quantiles (by default 10); mdl, fitted to the labels as "
        "in Weka; or at your own edges, as in tenure=12,24,48, which may be repeated.",
        _TABLES,
        multiple=True,
        callback=_bins,
    ),
    option("--numeric COLUMN", "Read this as numbers; may be repeated.", _TABLES, multiple=True),
    option(
        "--nominal COLUMN",
        "Read this as categories, exactly as typed; may be repeated.",
        _TABLES,
        multiple=True,
    ),
    choice(
        "--missing",
        ("level", "drop", "spread"),
        "Whether empty cells are a level (the default), are left out, or are shared out.",
        _TABLES,
    ),
    choice("--decimal", (".", ","), "The decimal mark, if the table does not show it.", _TABLES),
    option(
        "--dayfirst/--no-dayfirst",
        "Whether 5/6/2023 is in June, if the table does not show it.",
        _TABLES,
        default=None,
    ),
)
merge = option("--merge", "Join the levels of a column that do not differ (CHAID).", _TABLES)
min_df = option(
    "--min-df N",
    "Ignore features in fewer than N rows; 0.01 is a share of the rows.",
    _SCORING,
    type=_frequency,
)
exact = option(
    "--exact/--no-exact",
    "P-values that hold under shuffled labels (the default), or the textbook chi-squared "
    "approximation that other tools print.",
    _SCORING,
    default=True,
)
method = option("--method NAME", "The statistic; `chisift methods` lists them.", _SCORING)
scoring = together(
    method,
    option("--combine HOW", "How the classes make one ranking, such as max or forward.", _SCORING),
    min_df,
    option(
        "--max-df N",
        "Ignore features in more than N rows; 0.9 is a share of the rows.",
        _SCORING,
        type=_frequency,
    ),
    exact,
    option("--yates", "Apply Yates's continuity correction.", _SCORING),
    given,
    groups,
)
resources = together(
    option("--threads N", "By default, all usable cores.", _RUNNING, type=whole(1)),
    option(
        "--memory-limit SIZE",
        "The most that a vocabulary may take, such as 2GB; by default half of memory.",
        _RUNNING,
    ),
)
scheduler = option("--scheduler ADDRESS", "Count the files on this Dask cluster.", _RUNNING)
formula_guard = option(
    "--formula-guard/--no-formula-guard",
    "In CSV, put an apostrophe before text that a spreadsheet would run (the default). Turn it "
    "off for files that only programs read.",
    _RESULTS,
    default=True,
)
results = together(
    option(
        "-o --output FILE",
        "Write here: as text, .csv, .json, .xlsx, or a .png, .svg or .pdf picture.",
        _RESULTS,
    ),
    choice(
        "--format",
        ("table", "csv", "json"),
        "By default a table, or what --output's name says.",
        _RESULTS,
    ),
    option("--report FILE", "Also write a self-contained HTML page of aggregates.", _RESULTS),
    formula_guard,
)
passages = option("--passages", "Quote passages of the texts in the report.", _RESULTS)
