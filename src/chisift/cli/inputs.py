"""The files of a command, raw data or saved counts, opened for the pipeline."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from chisift import pipeline
from chisift.cli import ahead, messages
from chisift.cli.flags import Flags
from chisift.counting.merging import merge
from chisift.counting.plan import LevelOptions, Pass
from chisift.counting.table import Table
from chisift.display import counted, progress_bar
from chisift.errors import Option, UsageError
from chisift.files.archive import is_archive, open_archive
from chisift.files.batches import stream, whole, with_covariates_as
from chisift.files.readers import Dataset, open_dataset
from chisift.files.saved import read_table
from chisift.inputs.rows import Rows
from chisift.runtime.jit import on_compile
from chisift.scoring.method import Method
from chisift.scoring.ranking import SelectionRule
from chisift.text.analyzer import LANGUAGES, Analyzer

_FOR_TERMS = ("ngrams", "stop_words", "keep_case", "strip_accents", "stem", "emoji", "tokenizer")
_FOR_LEVELS = ("bins", "missing", "numeric", "nominal")
_FOR_RAW_FILES = (
    "text",
    "label",
    "label_separator",
    "exclude",
    "weight",
    "bins",
    "scheduler",
    "numeric",
    "nominal",
    "label_bins",
    "label_from",
    "lines",
    "skip_rows",
    "given",
)
_NOUNS = {"text": "term", "matrix": "feature", "categories": "column"}


class Inputs:
    """Open files. ``saved`` is the sum of their counts or, if that is None, ``dataset`` their rows.

    Args:
        needs_rows: The command's name, if saved counts will not do for it.
    """

    def __init__(self, flags: Flags, needs_rows: str | None = None) -> None:
        on_compile.add(messages.compiling)
        self.flags, self.saved, files = flags, None, flags.files
        self._stop_words = _stop_words(flags.stop_words)
        _warn_of_repeats(files)
        if _holds_counts(files, needs_rows):
            self._refuse(_FOR_TERMS + _FOR_RAW_FILES, "saved counts")
            self.saved = merge([_saved_table(name, flags.memory_limit) for name in files])
            self.kind = self.saved.kind
            return
        self.dataset = open_dataset(
            files[:1] if flags.scheduler else files, flags.layout, flags.roles
        )
        self.kind = {"table": "categories"}.get(self.dataset.kind, self.dataset.kind)
        if self.kind == "text":
            self._refuse(self._for_levels, "text")
            on_compile.add(partial(ahead.start, flags.threads))
        else:
            self._refuse(_FOR_TERMS, "input without --text")

    @property
    def noun(self) -> str:
        """What a feature of these files is called."""
        return _NOUNS[self.kind]

    @property
    def _for_levels(self) -> tuple[str, ...]:
        """The flags that only a categorical method heeds; two of them also serve covariates."""
        return _FOR_LEVELS[:2] if self.flags.given else _FOR_LEVELS

    def whole(self) -> Rows:
        """Return all the rows at once."""
        rows = whole(self.dataset)
        numeric = self.features(self.flags.numeric)
        return rows if rows.given is None else with_covariates_as(rows, numeric, ())

    def options(self, rule: SelectionRule | None = None) -> pipeline.Options:
        """Return what the flags ask of these files, if they can serve it."""
        flags = self.flags
        request = Method(
            flags.method,
            flags.combine,
            flags.yates,
            flags.min_df,
            flags.max_df,
            flags.missing,
            exact=flags.exact,
            conditional=bool(flags.given),
            memory_limit=flags.memory_limit,
            n_threads=flags.threads,
        )
        lacking = "a file of counts" if self.saved else None
        request = pipeline.settle(request, self.kind, rule, lacking)
        if self.saved or self.kind == "text":
            request.check_kind(self.kind)
        if not request.categorical:
            self._refuse(self._for_levels, f"--method {request.method}")
        return pipeline.Options(request, self.terms(), self.levels(), flags.label_bins)

    def terms(self) -> Analyzer | None:
        """Return what a term is, if these files are texts."""
        flags = self.flags
        if self.kind != "text":
            return None
        return Analyzer(
            flags.ngrams or Analyzer.ngram_range,
            self._stop_words,
            not flags.keep_case,
            "unicode" if flags.strip_accents else None,
            tokenizer=flags.tokenizer,
            stem=flags.stem,
            emoji=flags.emoji,
        )

    def levels(self) -> LevelOptions:
        """Return how columns become levels."""
        flags = self.flags
        given = () if self.saved else self.dataset.roles.given
        numeric, nominal = (
            [name for name in self.features(names) if name not in given]
            for names in (flags.numeric, flags.nominal)
        )
        return LevelOptions(
            flags.bins or LevelOptions.bins, flags.missing or LevelOptions.missing, numeric, nominal
        )

    def open_alike(self, name: str, need_label: bool = False) -> Dataset:
        """Open another file with the same columns."""
        other = open_dataset([name], self.flags.layout, self.dataset.roles, need_label=need_label)
        if other.kind != self.dataset.kind:
            raise ValueError(f"{name} is not of the same kind as the other input. Convert it.")
        return other

    def count(
        self, options: pipeline.Options, everything: bool = False, seen: list[Rows] | None = None
    ) -> Pass:
        """Read the files once. ``seen`` gets their batches, without any texts."""
        flags = self.flags
        if self.saved:
            return Pass(self.saved)
        if flags.scheduler:
            try:
                from chisift.distributed.files import ClusterFiles
            except ModuleNotFoundError as error:
                remedy = "Install it with: pip install 'dask[array,distributed]'"
                raise ModuleNotFoundError(f"--scheduler needs Dask. {remedy}") from error

            layout = replace(flags.layout, among_others=len(flags.files) > 1)
            files = ClusterFiles(
                flags.scheduler, flags.files, layout, self.dataset.roles, messages.note
            )
            result = pipeline.count(files, options, everything=everything)
            messages.hold(files.notes, files.warnings)
        else:
            batches, keep = self._batches(seen), seen is not None
            result = pipeline.count(batches, options, everything=everything, keep_terms=keep)
        messages.hold(self.dataset.notes, self.dataset.warnings)
        return result

    def summary(self, table: Table, method: str | None = None) -> list[str]:
        """Say what was read, how much it came to, and how it was scored."""
        sizes = (
            (table.n_rows, "row"),
            (len(table.classes), "class"),
            (table.n_features, self.noun),
        )
        scored = f" Method: {method}." if method else ""
        return [self.source(), f"{', '.join(counted(*size) for size in sizes)}.{scored}"]

    def source(self) -> str:
        """Say which files and columns were read."""
        files = ["standard input" if name == "-" else name for name in self.flags.files]
        read = "Read " + (", ".join(files) if len(files) <= 3 else counted(len(files), "file"))
        if self.saved or not self.dataset.names_columns:
            return f"{read}."
        roles = self.dataset.roles
        used = {
            "text": roles.text,
            "labels": [roles.label],
            "weights": [roles.weight],
            "covariates": roles.given,
        }
        parts = (
            f"{role} from {', '.join(map(repr, names))}"
            for role, names in used.items()
            if any(names)
        )
        return f"{read}: {'; '.join(parts)}."

    def _batches(self, seen: list[Rows] | None) -> Iterator[Rows]:
        is_text, n_rows = self.kind == "text", 0
        size = _bytes_of_text(self.flags.files)
        with progress_bar("Counting", size, None if is_text else False) as advance:
            flags = self.flags
            at_once = flags.given or flags.label_bins
            ahead = is_text and flags.threads != 1
            for rows in [self.whole()] if at_once else stream(self.dataset, ahead):
                yield rows
                n_rows += len(rows.y)
                advance(rows.X.nbytes if is_text else 0, f"{n_rows:,} rows")
                if seen is not None:
                    seen.append(Rows(None, rows.y) if is_text else rows)

    def quotable(self) -> Iterable[Rows] | None:
        """Return the texts once more, with the classes that they were counted in."""
        if self.saved or self.kind != "text":
            return None
        if n_bins := self.flags.label_bins:
            return [pipeline.with_binned_labels(self.whole(), n_bins)]
        return stream(self.dataset)

    def features(self, typed: tuple[str, ...]) -> list[str]:
        """Return the names of features or covariates as the file has them, whatever their case."""
        if self.saved:
            return list(typed)
        names = [*self.dataset.feature_columns, *self.dataset.roles.given] if typed else []
        known = {name.strip().casefold(): name for name in names} | {name: name for name in names}
        return [known.get(name) or known.get(name.strip().casefold(), name) for name in typed]

    def _refuse(self, names: Iterable[str], what: str) -> None:
        for name in names:
            if getattr(self.flags, name):
                template = "{flag} has no meaning for {what}. Leave it out."
                raise UsageError(template, flag=Option(name), what=what)


def _holds_counts(files: tuple[str, ...], needs_rows: str | None) -> bool:
    """Return whether the files are all counts; refuse a mix, and any for a command of rows."""
    saved = [name for name in files if name.endswith(".counts") or is_archive(name)]
    if saved and needs_rows:
        raise ValueError(f"{saved[0]} holds counts, and {needs_rows} needs rows. Give data.")
    if 0 < len(saved) < len(files):
        raise ValueError(f"{saved[0]} holds counts, unlike other inputs. Count those first.")
    return bool(saved)


def _saved_table(name: str, memory_limit: str | None) -> Table:
    with open_archive(name, memory_limit) as archive:
        if archive.header["content"] == "counts":
            return read_table(archive)
    raise ValueError(f"{name} holds a saved selector, not counts. Open it with chisift.load.")


def _stop_words(given: str | None) -> str | list[str] | None:
    """Return the words in the file that ``--stop-words`` names, if it names one."""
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
