"""Every option, declared once: its type, its default, and the flag that sets it.

The selectors inherit these groups as their parameters, the commands make their flags of them, and
`Method`, `Analyzer`, `ColumnOptions` and `SelectionRule` inherit them to check their values. The
docstrings in `chisift.api` say what each option means.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

Group = TypeVar("Group")

#: One column or several, each by its name or its position.
Columns: TypeAlias = str | int | Iterable[str | int] | None
#: A number of quantile bins, `MDL`, or the inner edges of some columns' bins.
Bins: TypeAlias = int | str | Mapping[str, Sequence[float]] | Mapping[int, Sequence[float]]
#: A function from a text to its tokens, or the name of one that chisift has.
Tokenizer: TypeAlias = Callable[[str], Iterable[str]] | str

#: The value of ``bins`` that fits them to the labels.
MDL = "mdl"
MISSING_RULES = ("level", "drop", "spread")
WEIGHT_TYPES = ("frequency", "sampling")
CONTROLS = ("fpr", "fdr", "fwe")
#: The terms of a column of text whose pairs are searched, unless the user says otherwise.
SHORTLIST = 1000
#: What `compare` measures, and how people write it.
METRICS = {"macro_f1": "macro-F1", "micro_f1": "micro-F1", "roc_auc": "ROC AUC"}
#: What the plot of a ranking or of lists may show.
PLOTS = ("score", "rate", "effect", "frequency")


class Flag(NamedTuple):
    """An option on the command line."""

    #: As ``--help`` shows it: ``"-o --output FILE"``, ``"--yates"`` or ``"--exact/--no-exact"``.
    usage: str
    help: str
    #: The words that it takes, if there are only a few.
    choices: tuple[str, ...] = ()
    #: The value that a switch gives the option.
    sets: object = True
    repeats: bool = False


def option(default: Any, usage: str, help: str, **more: Any) -> Any:
    """Declare an option that has a `Flag`."""
    return field(default=default, metadata={"flag": Flag(usage, help, **more)})


def picked(group: type[Group], values: Mapping[str, Any], **others: Any) -> Group:
    """Return a group of options, filled in from those of some values that bear its names."""
    names = group.__dataclass_fields__  # type: ignore[attr-defined]
    return group(**{name: values[name] for name in names if name in values} | others)


# The groups define neither == nor repr, since scikit-learn has its own for the selectors.
@dataclass(kw_only=True, eq=False, repr=False)
class ScoringOptions:
    """What every way of ranking features heeds."""

    combine: str | None = option(
        None,
        "--combine HOW",
        "How the classes make one ranking, such as max or forward; or trend, for a label that is "
        "a number or a date.",
    )
    min_df: float | None = option(
        None, "--min-df N", "Ignore features in fewer than N rows; 0.01 is a share of the rows."
    )
    max_df: float | None = option(
        None, "--max-df N", "Ignore features in more than N rows; 0.9 is a share of the rows."
    )
    weight_type: str | None = option(
        None,
        "--weight-type",
        "Whether a weight counts identical rows or comes from a survey design. By default, whole "
        "weights are frequencies.",
        choices=WEIGHT_TYPES,
    )
    n_threads: int | None = option(None, "--threads N", "By default, all usable cores.")
    memory_limit: int | str | None = option(
        None,
        "--memory-limit SIZE",
        "The most that a vocabulary may take, such as 2GB; by default half of memory.",
    )


@dataclass(kw_only=True, eq=False, repr=False)
class MeasureOptions:
    """What only some measures heed."""

    exact: bool = option(
        True,
        "--exact/--no-exact",
        "P-values that hold under shuffled labels (the default), or the textbook chi-squared "
        "approximation that other tools print.",
    )
    yates: bool = option(False, "--yates", "Apply Yates's continuity correction.")
    related: float = 10
    random_state: int = 0


@dataclass(kw_only=True, eq=False, repr=False)
class RuleOptions:
    """Which features are kept."""

    k: int | str | None = option(
        None,
        "-k N",
        "Keep the best N: by default 1000 terms, 10 columns, or 200 features of a table as a "
        "matrix.",
    )
    percentile: float | None = option(
        None, "--percentile P", "Or keep this percentage of the features."
    )
    threshold: float | None = option(
        None,
        "--threshold SCORE",
        "Or keep what scores at least this, once corrected as the order is.",
    )
    alpha: float | None = option(
        None, "--alpha LEVEL", "Or keep what is significant at this level."
    )
    control: str = option(
        "fdr",
        "--control",
        "The error rate that --alpha bounds, as in SelectFpr, SelectFdr (the default) and "
        "SelectFwe.",
        choices=CONTROLS,
    )


@dataclass(kw_only=True, eq=False, repr=False)
class LevelOptions:
    """How a table's columns become levels."""

    bins: Bins = option(
        10,
        "--bins RULE",
        "How numbers are binned: into N quantiles (by default 10); mdl, fitted to the labels as "
        "in Weka; or at your own edges, as in tenure=12,24,48, which may be repeated.",
        repeats=True,
    )
    numeric: Columns = option(
        None, "--numeric COLUMN", "Read this as numbers; may be repeated.", repeats=True
    )
    nominal: Columns = option(
        None,
        "--nominal COLUMN",
        "Read this as categories, exactly as typed; may be repeated.",
        repeats=True,
    )
    decimal: str | None = option(
        None, "--decimal", "The decimal mark, if the table does not show it.", choices=(".", ",")
    )
    dayfirst: bool | None = option(
        None,
        "--dayfirst/--no-dayfirst",
        "Whether 5/6/2023 is in June, if the table does not show it.",
    )


@dataclass(kw_only=True, eq=False, repr=False)
class TermOptions:
    """How text becomes terms."""

    ngram_range: tuple[int, int] = option(
        (1, 1), "--ngrams N", "Terms of 1 to N words, or a range such as 2-3."
    )
    stop_words: str | Iterable[str] | None = option(
        None, "--stop-words LIST", "Words to drop: a language, or a file of them."
    )
    lowercase: bool = option(True, "--keep-case", "Do not convert text to lower case.", sets=False)
    strip_accents: str | None = option(None, "--strip-accents", "Treat é as e.", sets="unicode")
    binary: bool = False
    analyzer: str = "word"
    token_pattern: str | None = None
    tokenizer: Tokenizer | None = option(
        None, "--tokenizer", "Cut Chinese into words with jieba.", choices=("jieba",)
    )
    stem: str | None = option(None, "--stem LANGUAGE", "Count the forms of a word as one term.")
    emoji: bool = option(False, "--emoji", "Count each emoji as a term.")
    strip_markup: bool = option(
        False, "--strip-markup", "Drop HTML tags, decode entities, and make each link one term."
    )


@dataclass(kw_only=True, eq=False, repr=False)
class Options(TermOptions, LevelOptions, RuleOptions, MeasureOptions, ScoringOptions):
    """All that a front end was asked for. An option that it lacks has its default."""

    method: str | None = option(
        None, "--method NAME", "The statistic; `chisift methods` lists them."
    )
    #: ``None`` leaves it as the counts were made.
    missing: str | None = option(
        None,
        "--missing",
        "Whether empty cells are a level (the default), are left out, or are shared out.",
        choices=MISSING_RULES,
    )
    merge: bool = option(
        False, "--merge", "Join the levels of a column that do not differ (CHAID)."
    )
    text: Columns = option(
        None,
        "--text COLUMN",
        "Use only this column, as text; may be repeated. Without it, all columns are used.",
        repeats=True,
    )
    families: bool = option(
        False,
        "--families/--no-families",
        "Offer word families, such as refund*, as features beside the words.",
    )
    pairs: bool = option(
        False, "--pairs", "For a table written as a matrix: also offer pairs of levels as features."
    )
    label_bins: int | None = option(
        None, "--label-bins N", "Cut a numeric label into N classes, at its quantiles."
    )
    categorical: bool | None = None
