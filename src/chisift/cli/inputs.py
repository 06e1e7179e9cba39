"""The files of a command: raw data, or saved counts."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from chisift.cli import messages
from chisift.cli.counting import Counted, count_dataset
from chisift.cli.flags import Flags
from chisift.cli.plans import plan_for, read_stop_words
from chisift.cli.saved import holds_counts, merged_counts
from chisift.files.readers import Dataset, ReadOptions, Roles, open_dataset
from chisift.runtime.jit import on_compile
from chisift.scoring.request import Request, methods_where
from chisift.text.counting import require_terms

_FOR_TERMS = ("ngrams", "stop_words", "keep_case", "strip_accents")
_FOR_RAW_FILES = ("text", "label", "label_separator", "exclude", "weight", "bins", "scheduler")
_NOUNS = {"text": "term", "matrix": "feature", "categories": "column"}


class Inputs:
    """Open files. ``saved`` is the sum of their counts or, if that is None, ``dataset`` their rows.

    Args:
        needs_rows: The command's name, if saved counts will not do for it.
    """

    def __init__(self, flags: Flags, needs_rows: str | None = None) -> None:
        on_compile.add(messages.compiling)
        files = flags["files"]
        self.flags: Flags = flags | {"stop_words": read_stop_words(flags["stop_words"])}
        self._layout = ReadOptions(
            flags["input_format"],
            not flags["no_header"],
            *(flags[name] for name in ("encoding", "delimiter", "quote", "sheet")),
        )
        _warn_of_repeats(files)
        self.saved = None
        if holds_counts(files, needs_rows):
            self._refuse(_FOR_TERMS + _FOR_RAW_FILES, "saved counts")
            self.saved = merged_counts(files, flags["memory_limit"])
            self.kind = self.saved.kind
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
    def noun(self) -> str:
        """What a feature of these files is called."""
        return _NOUNS[self.kind]

    def open_alike(self, name: str, need_label: bool = False) -> Dataset:
        """Open another file with the same columns."""
        other = open_dataset([name], self._layout, self.dataset.roles, need_label=need_label)
        if other.kind != self.dataset.kind:
            raise ValueError(f"{name} is not of the same kind as the other input. Convert it.")
        return other

    def count(self, request: Request, keep_rows: bool = False, everything: bool = False) -> Counted:
        """Count what a request needs, or ``everything`` for methods of its kind."""
        files, scheduler = self.flags["files"], self.flags.get("scheduler")
        self._check(request)
        if self.saved:
            return Counted(self.saved)
        dataset, plan = self.dataset, plan_for(self.flags, self.kind, request, everything)
        if scheduler:
            from chisift.cli.cluster import count_on_cluster

            table, *said = count_on_cluster(scheduler, files, self._layout, dataset.roles, plan)
            counted = Counted(table)
            messages.hold(*said)
        else:
            needs_rows = request.needs_rows
            counted = count_dataset(dataset, plan, keep_rows, needs_rows, _bytes_of_text(files))
        messages.hold(dataset.notes, dataset.warnings)
        return replace(counted, table=require_terms(counted.table))

    def _check(self, request: Request) -> None:
        """Refuse, before any counting, a method that these files cannot serve."""
        if self.saved or self.flags.get("scheduler"):
            request.refuse_if_rows_needed("a file of counts" if self.saved else "a cluster")
        has_levels = self.kind == "categories"
        if (self.saved or self.kind == "text") and request.categorical != has_levels:
            fitting = methods_where(lambda each: Request(each.name).categorical == has_levels)
            raise ValueError(
                f"--method {request.method} cannot score these {self.noun}s. "
                f"Choose from: {fitting}."
            )
        if not request.categorical:
            self._refuse(("bins", "missing"), f"--method {request.method}")

    def _refuse(self, names: Iterable[str], what: str) -> None:
        for name in names:
            if self.flags.get(name):
                flag = "--" + name.replace("_", "-")
                raise ValueError(f"{flag} has no meaning for {what}. Leave it out.")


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
