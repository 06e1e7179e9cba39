"""The flags that commands share: their groups, and the library's options that they make.

A command stacks the groups that it takes, such as `reading` and `scoring`, above `gathered`, and
is then called with one `Flags`. The library is imported only on demand, to keep ``--help`` quick.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from chisift.cli.declaring import (
    COLUMNS,
    FILES,
    RESULTS,
    ROWS,
    RUNNING,
    SCORING,
    TABLES,
    TEXT,
    bin_rule,
    choice,
    filled,
    ngram_range,
    option,
    rows_or_share,
    together,
    whole,
)
from chisift.files.readers import FORMATS, ReadOptions, Roles

if TYPE_CHECKING:
    from chisift.columns.options import ColumnOptions
    from chisift.scoring.method import Method
    from chisift.text.analyzer import Analyzer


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


# The flags

reading = together(
    click.argument("files", nargs=-1, required=True, type=filled),
    option("--label COLUMN", "The column of classes (y), by name or number from 1.", COLUMNS),
    option(
        "--text COLUMN",
        "Use only this column, as text; may be repeated. Without it, all columns are used.",
        COLUMNS,
        multiple=True,
    ),
    option("--exclude COLUMN", "Leave this column out; may be repeated.", COLUMNS, multiple=True),
    option("--label-separator TEXT", "What separates several labels in one cell.", COLUMNS),
    option(
        "--label-bins N",
        "Cut a numeric label into N classes, at its quantiles.",
        COLUMNS,
        type=whole(2, 1000),
    ),
    choice("--input-format", FORMATS, "By default, what the file's name says.", FILES),
    option("--no-header", "The first row is data, so columns go by number.", FILES),
    option("--skip-rows N", "Skip N rows below the header.", FILES, type=whole(0), default=0),
    option("--encoding NAME", "By default UTF-8.", FILES, default=Flags.encoding),
    option("--delimiter CHAR", "What separates cells, such as ';' or tab.", FILES),
    option("--quote MARK", "What quotes cells: double, single, none or a character.", FILES),
    option("--sheet NAME", "The sheet of a workbook, by name or number.", FILES),
    choice(
        "--label-from",
        ("file", "folder"),
        "For text files: the class is the name of the file, or of its folder.",
        FILES,
    ),
    option("--lines", "For text files: each line is a document.", FILES),
)
weight = together(
    option("--weight COLUMN", "A weight for each row (sample_weight).", ROWS),
    choice(
        "--weight-type",
        ("frequency", "sampling"),
        "Whether a weight counts identical rows or comes from a survey design. By default, whole "
        "weights are frequencies.",
        ROWS,
    ),
)
given = option(
    "--given COLUMN",
    "Test what each feature adds to this covariate; may be repeated.",
    ROWS,
    multiple=True,
)
groups = option(
    "--groups COLUMN",
    "Which rows share a speaker, patient or customer. Rows are otherwise taken as independent.",
    ROWS,
)
terms = together(
    option("--ngrams N", "Terms of 1 to N words, or a range such as 2-3.", TEXT, type=ngram_range),
    option("--stop-words LIST", "Words to drop: a language, or a file of them.", TEXT),
    option("--keep-case", "Do not convert text to lower case.", TEXT),
    option("--strip-accents", "Treat é as e.", TEXT),
    option("--strip-markup", "Drop HTML tags, decode entities, and make each link one term.", TEXT),
    option("--stem LANGUAGE", "Count the forms of a word as one term.", TEXT),
    option("--emoji", "Count each emoji as a term.", TEXT),
    choice("--tokenizer", ("jieba",), "Cut Chinese into words with jieba.", TEXT),
)
families = option(
    "--families/--no-families",
    "Offer word families, such as refund*, as features beside the words.",
    TEXT,
    default=False,
)
levels = together(
    option(
        "--bins RULE",
        "How numbers are binned: into N quantiles (by default 10); mdl, fitted to the labels as "
        "in Weka; or at your own edges, as in tenure=12,24,48, which may be repeated.",
        TABLES,
        multiple=True,
        callback=bin_rule,
    ),
    option("--numeric COLUMN", "Read this as numbers; may be repeated.", TABLES, multiple=True),
    option(
        "--nominal COLUMN",
        "Read this as categories, exactly as typed; may be repeated.",
        TABLES,
        multiple=True,
    ),
    choice(
        "--missing",
        ("level", "drop", "spread"),
        "Whether empty cells are a level (the default), are left out, or are shared out.",
        TABLES,
    ),
    choice("--decimal", (".", ","), "The decimal mark, if the table does not show it.", TABLES),
    option(
        "--dayfirst/--no-dayfirst",
        "Whether 5/6/2023 is in June, if the table does not show it.",
        TABLES,
        default=None,
    ),
)
merge = option("--merge", "Join the levels of a column that do not differ (CHAID).", TABLES)
min_df = option(
    "--min-df N",
    "Ignore features in fewer than N rows; 0.01 is a share of the rows.",
    SCORING,
    type=rows_or_share,
)
exact = option(
    "--exact/--no-exact",
    "P-values that hold under shuffled labels (the default), or the textbook chi-squared "
    "approximation that other tools print.",
    SCORING,
    default=True,
)
method = option("--method NAME", "The statistic; `chisift methods` lists them.", SCORING)
scoring = together(
    method,
    option("--combine HOW", "How the classes make one ranking, such as max or forward.", SCORING),
    min_df,
    option(
        "--max-df N",
        "Ignore features in more than N rows; 0.9 is a share of the rows.",
        SCORING,
        type=rows_or_share,
    ),
    exact,
    option("--yates", "Apply Yates's continuity correction.", SCORING),
    given,
    groups,
)
resources = together(
    option("--threads N", "By default, all usable cores.", RUNNING, type=whole(1)),
    option(
        "--memory-limit SIZE",
        "The most that a vocabulary may take, such as 2GB; by default half of memory.",
        RUNNING,
    ),
)
scheduler = option("--scheduler ADDRESS", "Count the files on this Dask cluster.", RUNNING)
formula_guard = option(
    "--formula-guard/--no-formula-guard",
    "In CSV, put an apostrophe before text that a spreadsheet would run (the default). Turn it "
    "off for files that only programs read.",
    RESULTS,
    default=True,
)
results = together(
    option(
        "-o --output FILE",
        "Write here: as text, .csv, .json, .xlsx, or a .png, .svg or .pdf picture.",
        RESULTS,
    ),
    choice(
        "--format",
        ("table", "csv", "json"),
        "By default a table, or what --output's name says.",
        RESULTS,
    ),
    option("--report FILE", "Also write a self-contained HTML page of aggregates.", RESULTS),
    formula_guard,
)
passages = option("--passages", "Quote passages of the texts in the report.", RESULTS)
