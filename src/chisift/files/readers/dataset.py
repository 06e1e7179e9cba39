"""What the user says about the input, and what opening it gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import pyarrow as pa

    from chisift.data.rows import Rows


@dataclass(frozen=True)
class ReadOptions:
    """How the files are laid out. What is ``None`` is worked out from each file."""

    format: str | None = None
    header: bool = True
    encoding: str = "utf-8"
    delimiter: str | None = None
    quote: str | None = None
    sheet: str | None = None
    #: "file" or "folder": the inputs are documents, whose class is the name of that.
    label_from: str | None = None
    #: Whether each line of a document is a document.
    lines: bool = False
    #: How many rows below the header are left out.
    skip_rows: int = 0
    #: Whether there are other inputs, opened apart, so that a lone folder is still one class.
    among_others: bool = False
    #: The decimal mark of the weights, where their column does not show it.
    decimal: str | None = None
    #: Whether row numbers are read like any column, as another file says which are features.
    keeps_numbers: bool = False
    #: For a file to which a choice is applied, how the training file was saved. Every row is kept.
    applying: Style | None = None


@dataclass(frozen=True)
class Roles:
    """What the columns are for, by name (case and outer spaces ignored) or by number from 1."""

    text: tuple[str, ...] = ()
    label: str | None = None
    weight: str | None = None
    exclude: tuple[str, ...] = ()
    label_separator: str | None = None
    #: Covariates, which are not features.
    given: tuple[str, ...] = ()
    #: Whether the label is for bins or a trend, so that it may have any number of values, and
    #: an ordered category is read as its position.
    label_is_measured: bool = False
    #: Columns whose cells stay as they are typed, which may include the label.
    nominal: tuple[str, ...] = ()
    #: Columns that are measurements, whatever they look like.
    numeric: tuple[str, ...] = ()
    #: The column that says which rows share a source.
    groups: str | None = None
    #: Without ``text``: whether the one column of free text is taken alone, or the whole table. By
    #: default it is taken alone only if no other column could be ranked.
    prefer: Literal["text", "table"] | None = None
    #: Whether the caller will hold a whole table, and itself find text that its first rows lack.
    is_held_whole: bool = False

    @property
    def assigned(self) -> list[str]:
        """The columns that are not a table's features, each as often as it has a role."""
        single = (name for name in (self.label, self.weight, self.groups) if name is not None)
        return [*self.text, *self.given, *self.exclude, *single]


@dataclass(frozen=True)
class Style:
    """How a file was saved, so that a reduced copy can be saved alike."""

    format: str
    #: False where every cell is read as text.
    typed: bool = True
    header: bool = True
    delimiter: str | None = None
    #: Whether rows of questions, types or units follow the header.
    has_extra_rows: bool = False
    #: The rest is ARFF's: each attribute's type or levels, and the column made of rows' weights.
    declared: Mapping[str, str | list[str]] = field(default_factory=dict)
    relation: str = "data"
    sparse: bool = False
    weights: str | None = None


class Reader(ABC):
    """One or more files, read as one.

    ``roles`` holds the real column names, so it makes the same choice in other files.
    ``notes``, ``warnings`` and ``classes`` are complete once `batches` is exhausted.
    """

    kind: Literal["text", "table", "matrix"]
    roles: Roles
    style: Style
    notes: list[str]
    warnings: list[str]
    #: The number of rows with each label, as it is typed.
    classes: Counter[str]
    #: The labels that `batches` replaces, each by another or by none.
    respelt: Mapping[str, str | None] = {}
    #: Another reader, such as that of the training rows, whose spellings of labels come first.
    spelt_like: Reader | None = None
    #: The levels of a label that is an ordered category, as far as they have been read.
    label_levels: pa.Array | None = None
    #: Whether the text and the label have column names of the user's own.
    names_columns: bool = False
    #: All the columns of a table or of labelled texts, and those features that begin as free text.
    columns: Sequence[str] = ()
    free_text: Sequence[str] = ()

    @property
    @abstractmethod
    def feature_columns(self) -> list[str]:
        """A table's feature columns, or a matrix's indices as its file numbers them."""

    @abstractmethod
    def batches(self, keep_unlabelled: bool = False, encoded: bool = False) -> Iterator[Rows]:
        """Read from the start, a few megabytes at a time, with the cells as the files have them.

        Labels are trimmed strings, or lists of them where a row may have several. Rows without one
        are left out and counted in a note, or kept with a null label. With ``encoded``, labels and
        a table's strings may be dictionary-encoded, which is quicker to count.
        """

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Read every row of some columns as the files have them, for writing back."""
        raise TypeError(f"The {self.kind} has no named columns.")

    def all_free_text(self) -> list[str]:
        """Read a table to its end, and return the features that are free text."""
        return []

    def revise(self) -> bool:
        """After a pass, heed what it showed; return whether another would give other rows.

        Only all the rows show which spellings are one class (``respelt``), and whether a column
        numbers them. Few files need a second pass, which costs less than reading each one ahead.
        """
        return False
