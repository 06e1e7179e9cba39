"""The files of a command, raw data or saved counts, opened for the pipeline."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import pyarrow as pa

from chisift import pipeline
from chisift.cli import messages
from chisift.cli.flags import Flags, names_in
from chisift.counting.counts import ClassCounts
from chisift.data.rows import Rows
from chisift.display import counted, progress_bar
from chisift.errors import Message, Option, UsageError
from chisift.files.batches import stream, whole
from chisift.files.readers import Reader, Roles, open_dataset
from chisift.files.readers.sources import folded, matched
from chisift.files.stored.archive import is_archive, open_archive
from chisift.kernels.runtime.jit import on_compile
from chisift.options import Options, TermOptions, picked
from chisift.plan import Kind, Plan, Purpose, asked_for, kind_of
from chisift.text.analyzer import Analyzer

_FOR_TERMS = tuple(names_in(TermOptions))
#: The flags that say how cells are read, and those that say how a table's values become levels.
_FOR_CELLS = ("numeric", "nominal", "decimal", "dayfirst")
_FOR_LEVELS = ("bins", "missing", "merge")
_FOR_RAW_FILES = (
    *("text", "label", "label_separator", "label_bins", "label_from", "exclude", "lines"),
    *("weight", "weight_type", "given", "groups", "bins", "skip_rows", "scheduler"),
)
_NOUNS = {"text": "term", "matrix": "feature", "categories": "column"}


class Inputs:
    """Open files. ``saved`` is the sum of their counts or, if that is None, ``reader`` reads them.

    Parameters
    ----------
    flags : Flags
    needs_rows : str, optional
        The command's name, if saved counts will not do for it.
    prefers_text : bool, default=False
        Whether the command was asked for what only terms can give, so that a file's one column of
        free text is taken alone.
    """

    kind: Kind
    saved: ClassCounts | None = None
    reader: Reader

    def __init__(
        self, flags: Flags, needs_rows: str | None = None, prefers_text: bool = False
    ) -> None:
        on_compile.add(messages.compiling)
        self.flags, files = flags, flags.files
        self._asked = asked_for(flags, bool(flags.given), flags.groups is not None)
        _warn_of_repeats(files)
        if _holds_counts(files, needs_rows):
            for_cells = ("numeric", "nominal") if self._asked.is_trend else _FOR_CELLS
            self._refuse(_FOR_TERMS + for_cells + _FOR_RAW_FILES, "saved counts")
            parts = [_saved_counts(name, flags.memory_limit) for name in files]
            self.saved = pipeline.add(parts, flags.memory_limit)
            self.kind = cast(Kind, self.saved.table.kind)
            return
        self._options, roles = flags.as_options(), self._roles(prefers_text)
        picked(Analyzer, vars(self._options))  # a mistake in it is told before any file is read
        self.reader = open_dataset(files[:1] if flags.scheduler else files, flags.layout, roles)
        if self.reader.kind == "text":
            self.kind = "text"
            self._refuse(_FOR_LEVELS, "text")
            self._refuse(self._idle_for_text(), "text")
            return
        if roles.prefer == "text" and len(texts := self.reader.free_text) > 1:
            raise UsageError(
                "{name}: several columns hold text: {texts}. Choose with {text}.",
                name=files[0],
                texts=", ".join(map(repr, texts)),
            )
        is_table = self.reader.kind == "table"
        like = pa.table({"any column": [0]}) if is_table else whole(self.reader).X
        self.kind = kind_of(like, replace(self._in_file, text=None))[0]
        if any(map(self._is_given, _FOR_TERMS)) and not (flags.text or self._has_free_text()):
            self._refuse(_FOR_TERMS, Message("input without {text}"))

    @property
    def noun(self) -> str:
        """What a feature of these files is called."""
        is_svmlight = not self.saved and self.reader.kind == "matrix"
        return _NOUNS["matrix" if is_svmlight else self.kind]

    def plan(self, purpose: Purpose) -> Plan:
        """Return what the flags ask for, if these files can serve it."""
        flags = self.flags
        if self.saved:
            is_idle = self.kind != "categories"  # which is refused below
            options = replace(flags, missing=None) if is_idle else flags
            plan = Plan.of_counts(options, self.saved, "a file of counts", by_class=False)
        else:
            roles = Rows(None, "label", given=flags.given or None, groups=flags.groups)
            plan = Plan.of(self._in_file, roles, purpose, self.kind)
        if self.kind != "categories" and not plan.method.categorical:
            self._refuse(_FOR_LEVELS, Option("method", plan.method.name))
        return plan

    def count(self, plan: Plan) -> ClassCounts:
        """Count the files, a batch at a time if possible."""
        if self.saved:
            return self.saved
        if self.flags.scheduler:
            return self._count_on_cluster(self.flags.scheduler, plan)
        roles = self.reader.roles
        # Only all of a covariate's cells show whether it is strata or a measurement.
        if self.reader.kind == "matrix" or plan.needs_all_rows(
            bool(roles.weight), bool(roles.given)
        ):
            return pipeline.count(self.whole(), plan)
        counts = self._count_batches(plan)
        messages.hold(self.reader.notes, self.reader.warnings)
        return counts

    def whole(self) -> Rows:
        """Return all the rows at once, with the cells as the files have them."""
        rows = whole(self.reader)
        messages.hold(self.reader.notes, self.reader.warnings)
        return rows

    def open_alike(self, name: str, need_label: bool = False) -> Reader:
        """Open another file with the same columns, and the same spellings of labels.

        One that needs no label is to be copied, and so keeps every row.
        """
        applying = None if need_label else self.reader.style
        layout = replace(self.flags.layout, applying=applying, keeps_numbers=True)
        other = open_dataset([name], layout, self.reader.roles, need_label=need_label)
        if other.kind != self.reader.kind:
            raise ValueError(f"{name} is not of the same kind as the other input. Convert it.")
        other.spelt_like = self.reader
        return other

    def names(self, typed: Iterable[str]) -> list[str]:
        """Return the file's own names for columns that were given in any case, or by number."""
        if self.saved or not (typed := list(typed)) or self.reader.kind == "matrix":
            return list(typed)
        columns, is_text = list(self.reader.columns), self.reader.kind == "text"
        numbered = {str(number): name for number, name in enumerate(columns, 1)}
        pairs = zip(typed, matched(typed, columns), strict=True)
        found = [(name, own or numbered.get(name.strip(), name)) for name, own in pairs]
        # The features of a text are terms, and only its covariates are columns.
        return [
            name if is_text and own not in self.reader.roles.given else own for name, own in found
        ]

    def summary(self, counts: ClassCounts, method: str | None = None) -> list[str]:
        """Say what was read, how much it came to, and how it was scored."""
        table = counts.table
        sizes = [
            (table.n_rows, "row"),
            (len(table.classes), "label value" if self._asked.is_trend else "class"),
            (table.n_features, self.noun),
        ]
        if counts.tables[1:]:
            sizes.append((sum(terms.n_features for terms in counts.tables[1:]), "term"))
        scored = f" Method: {method}." if method else ""
        return [self.source(), f"{', '.join(counted(*size) for size in sizes)}.{scored}"]

    def source(self) -> str:
        """Say which files and columns were read."""
        files = ["standard input" if name == "-" else name for name in self.flags.files]
        read = "Read " + (", ".join(files) if len(files) <= 3 else counted(len(files), "file"))
        if self.saved or not self.reader.names_columns:
            return f"{read}."
        roles = self.reader.roles
        used = {
            "text": roles.text,
            "labels": [roles.label],
            "weights": [roles.weight],
            "covariates": roles.given,
            "groups": [roles.groups],
        }
        parts = (
            f"{role} from {', '.join(map(repr, names))}"
            for role, names in used.items()
            if any(names)
        )
        return f"{read}: {'; '.join(parts)}."

    def quotable(self) -> Iterable[Rows] | None:
        """Return the texts once more, with the classes that they were counted in."""
        if self.saved or self.kind != "text":
            return None
        if n_bins := self.flags.label_bins:
            from chisift.data.columns.ordered_labels import binned_labels

            rows = whole(self.reader)
            labels = binned_labels(rows.y, rows.sample_weight, n_bins, self._asked.notation())
            return [replace(rows, y=labels)]
        return self.reader.batches()

    def _roles(self, prefers_text: bool) -> Roles:
        """Return the columns' roles, and which kind of data the other flags call for."""
        flags, asked = self.flags, self._asked
        if asked.name is not None and asked.categorical:  # any text is ranked beside the columns
            return replace(flags.roles, text=(), prefer="table")
        is_for_terms = (
            asked.name is not None
            or asked.combine in ("round_robin", "cover")
            or any(map(self._is_given, ("yates", "families", "min_df", "max_df")))
        )
        return replace(flags.roles, prefer="text" if prefers_text or is_for_terms else None)

    @property
    def _finds_text(self) -> bool:
        return self.kind == "categories" and self._asked.name is None

    def _has_free_text(self) -> bool:
        return self._finds_text and bool(self.reader.free_text or self.reader.all_free_text())

    @cached_property
    def _in_file(self) -> Options:
        """The options, with each column's name as the file spells it."""
        roles, bins = self.flags.roles, self.flags.bins
        if isinstance(bins, Mapping):
            bins = dict(zip(self.names(map(str, bins)), bins.values(), strict=True))
        numeric, nominal = self.names(roles.numeric), self.names(roles.nominal)
        if (label := self.reader.roles.label) in self.reader.roles.nominal:
            # The reader has heeded what this flag says of the label.
            nominal = [name for name in nominal if folded(name) != folded(str(label))]
        text = self.names(roles.text) if self.reader.kind == "table" and roles.text else None
        return replace(self._options, bins=bins, numeric=numeric, nominal=nominal, text=text)

    def _idle_for_text(self) -> Iterator[str]:
        """Yield the flags for cells that would do nothing, as only other columns can heed them."""
        roles = self.reader.roles
        if not roles.given:
            yield "numeric"
            if not roles.label_is_measured:
                yield "dayfirst"
                if not roles.weight:
                    yield "decimal"
            if roles.nominal != (roles.label,):
                yield "nominal"

    def _count_batches(self, plan: Plan) -> ClassCounts:
        """Count by what the first batch shows, and once more if later ones show otherwise."""
        batches = _Batches(self.reader, self.flags)
        counts = pipeline.count(batches, plan)
        if not self.reader.revise():
            return counts
        del counts
        return pipeline.count(batches, plan)

    def _count_on_cluster(self, address: str, plan: Plan) -> ClassCounts:
        try:
            from chisift.pipeline.distributed.files import ClusterFiles
        except ModuleNotFoundError as error:
            remedy = "Install it with: pip install 'dask[array,distributed]'"
            raise ModuleNotFoundError(f"--scheduler needs Dask. {remedy}") from error

        flags = self.flags
        layout = replace(flags.layout, among_others=len(flags.files) > 1)
        files = ClusterFiles(address, flags.files, layout, self.reader.roles, messages.note)
        counts = pipeline.count(files, plan)
        messages.hold([*files.notes, *self.reader.notes], [*files.warnings, *self.reader.warnings])
        return counts

    def _is_given(self, flag: str) -> bool:
        is_switched_off = getattr(self.flags, flag) is False and getattr(Flags, flag) is False
        return flag in self.flags.typed and not is_switched_off

    def _refuse(self, flags: Iterable[str], what: str | Option) -> None:
        for name in filter(self._is_given, flags):
            template = "{flag} has no meaning for {what}. Leave it out."
            raise UsageError(template, flag=Option(name), what=what)


@dataclass
class _Batches:
    """The rows of open files, read from the start each time, with a bar of progress."""

    reader: Reader
    flags: Flags

    def __iter__(self) -> Iterator[Rows]:
        is_text, n_rows = self.reader.kind == "text", 0
        size = _bytes_of_text(self.flags.files) if is_text else None
        with progress_bar("Counting", size) as advance:
            for rows in stream(self.reader, read_ahead=self.flags.n_threads != 1):
                yield rows
                n_rows += len(rows.y)
                advance(rows.X.nbytes if is_text else 0, f"{n_rows:,} rows")


def _holds_counts(files: tuple[str, ...], needs_rows: str | None) -> bool:
    """Return whether the files are all counts; refuse a mix, and any for a command of rows."""
    saved = [name for name in files if name.endswith(".counts") or is_archive(name)]
    if saved and needs_rows:
        raise ValueError(f"{saved[0]} holds counts, and {needs_rows} needs rows. Give data.")
    if 0 < len(saved) < len(files):
        raise ValueError(f"{saved[0]} holds counts, unlike other inputs. Count those first.")
    return bool(saved)


def _saved_counts(name: str, memory_limit: int | str | None) -> ClassCounts:
    from chisift.files.stored.saved import read_counts

    with open_archive(name, memory_limit) as archive:
        if archive.header["content"] == "counts":
            return read_counts(archive)
    raise ValueError(f"{name} holds a saved selector, not counts. Open it with chisift.load.")


def _warn_of_repeats(files: Iterable[str]) -> None:
    times = Counter(map(os.path.realpath, files))
    if repeated := [name for name in files if times[os.path.realpath(name)] > 1]:
        messages.hold(warnings=[f"{repeated[0]} is named more than once, and counted each time."])


def _bytes_of_text(files: Iterable[str]) -> int | None:
    """Return about how much text there is, where the files' sizes tell."""
    paths = list(map(Path, files))
    if all(p.suffix in (".csv", ".tsv", ".txt", ".jsonl") and p.is_file() for p in paths):
        return sum(map(os.path.getsize, paths))
    return None
