"""What the flags say to read, and how it is to be counted."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from chisift.cli import messages
from chisift.cli.counting import Counted, count_dataset
from chisift.cli.flags import Flags
from chisift.counting.plan import Plan
from chisift.display import counted
from chisift.measures.request import DEFAULT_METHODS, Request
from chisift.readers import Dataset, ReadOptions, Roles, open_dataset
from chisift.runtime.jit import on_compile
from chisift.storage.archive import is_archive, open_archive
from chisift.storage.tables import read_table
from chisift.tables.cells import Wanted
from chisift.tables.merging import merge
from chisift.tables.table import Table
from chisift.text.analysis import Analysis
from chisift.text.counting import TextPlan, require_terms

_FOR_TERMS = ("ngrams", "stop_words", "keep_case", "strip_accents")
_FOR_RAW_FILES = ("text", "label", "label_separator", "exclude", "weight", "bins", "scheduler")
_NOUNS = {"text": "term", "matrix": "feature", "categories": "column"}


class Inputs:
    """The files of a command: raw data, or saved counts.

    Args:
        needs_rows: The command's name, if saved counts will not do for it.
    """

    def __init__(self, flags: Flags, needs_rows: str | None = None) -> None:
        on_compile.add(messages.compiling)
        self.flags, files = flags, flags["files"]
        self._layout = ReadOptions(
            flags["input_format"],
            not flags["no_header"],
            *(flags[name] for name in ("encoding", "delimiter", "quote", "sheet")),
        )
        self._saved: Table | None = None
        if saved := [name for name in files if name.endswith(".counts") or is_archive(name)]:
            if needs_rows:
                raise ValueError(
                    f"{saved[0]} holds counts, and {needs_rows} needs rows. Give data."
                )
            if len(saved) < len(files):
                raise ValueError(
                    f"{saved[0]} holds counts, unlike other inputs. Count those first."
                )
            self._refuse(_FOR_TERMS + _FOR_RAW_FILES, "saved counts")
            self._saved = merge([_load(name, flags["memory_limit"]) for name in files])
            self.kind = self._saved.kind
            return
        columns = (flags["label"], flags.get("weight"), flags["exclude"], flags["label_separator"])
        opened = files[:1] if flags.get("scheduler") else files
        self.dataset = open_dataset(opened, self._layout, Roles(flags["text"], *columns))
        self.kind = {"table": "categories"}.get(self.dataset.kind, self.dataset.kind)
        if self.kind == "text":
            self._refuse(("bins", "missing"), "text")
        else:
            self._refuse(_FOR_TERMS, "input without --text")

    @property
    def has_texts(self) -> bool:
        """Whether the documents themselves are at hand."""
        return self.kind == "text" and self._saved is None

    @property
    def noun(self) -> str:
        return _NOUNS[self.kind]

    def open_alike(self, name: str, need_label: bool = False) -> Dataset:
        """Open another file with the same columns."""
        other = open_dataset([name], self._layout, self.dataset.roles, need_label=need_label)
        if other.kind != self.dataset.kind:
            raise ValueError(f"{name} is not of the same kind as the other input. Convert it.")
        return other

    def request(self, **more: Any) -> Request:
        """Return what the flags ask to have scored."""
        method = self.flags["method"] or DEFAULT_METHODS[self.kind]
        options = {"method": method, "k": 0, "n_threads": self.flags["threads"]}
        return Request.of(self.flags | options | more)

    def term_options(self) -> dict[str, Any]:
        """Return the arguments of `chisift.count_text` that the flags set."""
        flags, stop_words = self.flags, self.flags["stop_words"]
        if stop_words not in (None, "english"):
            if not Path(stop_words).exists():
                raise ValueError(
                    f"--stop-words takes english or a file, and {stop_words} is neither."
                )
            try:
                stop_words = Path(stop_words).read_text("utf-8-sig").replace(",", " ").split()
            except UnicodeError:
                raise ValueError(f"{stop_words} is not UTF-8 text. Save it as UTF-8.") from None
        return {
            "ngram_range": flags["ngrams"] or (1, 1),
            "stop_words": stop_words,
            "lowercase": not flags["keep_case"],
            "strip_accents": "unicode" if flags["strip_accents"] else None,
        }

    def text_plan(self, wanted: Wanted = Wanted()) -> TextPlan:  # noqa: B008 - it is frozen
        """Return how the texts are to be counted."""
        analysis = Analysis.of(self.term_options())
        return TextPlan(analysis, wanted, self.flags["memory_limit"], self.flags["threads"])

    def count(self, request: Request | None, keep_rows: bool = False) -> Counted:
        """Count what a request needs or, without one, everything."""
        scheduler = self.flags.get("scheduler")
        if request and (self._saved or scheduler):
            request.refuse_if_rows_needed("a cluster" if scheduler else "a file of counts")
        if self._saved:
            return Counted(self._saved)
        if scheduler:
            from chisift.cli.cluster import count_on_cluster

            files = (self.flags["files"], self._layout, self.dataset.roles)
            table, notes, warnings = count_on_cluster(scheduler, *files, self._plan(request))
            result, notes = Counted(table), [*self.dataset.notes, *notes]
        else:
            needs_rows = request is not None and request.needs_rows
            expected = _bytes_of_text(self.flags["files"])
            result = count_dataset(
                self.dataset, self._plan(request), keep_rows, needs_rows, expected
            )
            notes, warnings = self.dataset.notes, self.dataset.warnings
        tell_of(notes, warnings)
        return replace(result, table=require_terms(result.table))

    def source(self) -> str:
        """Say which files and columns were read."""
        files = ["standard input" if name == "-" else name for name in self.flags["files"]]
        read = "Read " + (", ".join(files) if len(files) <= 3 else counted(len(files), "file"))
        if self._saved or self.kind == "matrix" or self.dataset.style.format == "folders":
            return f"{read}."
        roles = self.dataset.roles
        used = {"text": roles.text, "labels": [roles.label], "weights": [roles.weight]}
        parts = (
            f"{role} from {', '.join(map(repr, names))}"
            for role, names in used.items()
            if any(names)
        )
        return f"{read}: {'; '.join(parts)}."

    def summary(self, table: Table, method: str | None = None) -> list[str]:
        """Say what was read, and how it was scored."""
        sizes = (
            (table.n_rows, "row"),
            (len(table.classes), "class"),
            (table.n_features, self.noun),
        )
        scored = f" Method: {method}." if method else ""
        return [self.source(), f"{', '.join(counted(*size) for size in sizes)}.{scored}"]

    def _plan(self, request: Request | None) -> Plan | TextPlan:
        flags = self.flags
        # Lists by class show each feature's rows, whatever the method reads.
        wanted = Wanted(sums=request is None or request.wanted.sums)
        if self.kind == "text":
            return self.text_plan(wanted)
        categorical = request.categorical if request else self.kind == "categories"
        options = (flags["bins"] or 10, flags["missing"] or "level")
        return Plan(wanted, categorical, *options, n_threads=flags["threads"])

    def _refuse(self, names: Iterable[str], what: str) -> None:
        for name in names:
            if self.flags.get(name):
                raise ValueError(
                    f"--{name.replace('_', '-')} has no meaning for {what}. Leave it out."
                )


def tell_of(notes: Iterable[str], warnings: Iterable[str]) -> None:
    """Pass on what a reader noticed."""
    for note in dict.fromkeys(notes):
        messages.note(f"Note: {note}")
    for warning in warnings:
        messages.warning(warning)


def _load(name: str, memory_limit: str | None) -> Table:
    with open_archive(name, memory_limit) as archive:
        if archive.header["content"] == "counts":
            return read_table(archive)
    raise ValueError(f"{name} holds a saved selector, not counts. Open it with chisift.load.")


def _bytes_of_text(files: Iterable[str]) -> int | None:
    """Return about how much text there is, where the files' sizes tell."""
    paths = list(map(Path, files))
    if all(p.suffix in (".csv", ".tsv", ".txt", ".jsonl") and p.is_file() for p in paths):
        return sum(map(os.path.getsize, paths))
    return None
