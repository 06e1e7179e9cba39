"""Files that ``chisift count`` saved, as input."""

from collections.abc import Sequence

from chisift.counting.merging import merge
from chisift.counting.table import Table
from chisift.files.archive import is_archive, open_archive
from chisift.files.saved import read_table


def holds_counts(files: Sequence[str], needs_rows: str | None) -> bool:
    """Return whether the files are all counts; refuse a mix, and any for a command of rows."""
    saved = [name for name in files if name.endswith(".counts") or is_archive(name)]
    if saved and needs_rows:
        raise ValueError(f"{saved[0]} holds counts, and {needs_rows} needs rows. Give data.")
    if 0 < len(saved) < len(files):
        raise ValueError(f"{saved[0]} holds counts, unlike other inputs. Count those first.")
    return bool(saved)


def merged_counts(files: Sequence[str], memory_limit: str | None) -> Table:
    """Return the sum of the files' counts."""
    return merge([_load(name, memory_limit) for name in files])


def _load(name: str, memory_limit: str | None) -> Table:
    with open_archive(name, memory_limit) as archive:
        if archive.header["content"] == "counts":
            return read_table(archive)
    raise ValueError(f"{name} holds a saved selector, not counts. Open it with chisift.load.")
