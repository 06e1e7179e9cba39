"""Files to batches of labelled rows.

Importing this package loads no third-party library, and each format's own is loaded only when
that format is read.
"""

from collections.abc import Sequence

from chisift.files.readers.dataset import Reader, ReadOptions, Roles

__all__ = ["ReadOptions", "Reader", "Roles", "open_dataset"]


def open_dataset(
    paths: Sequence[str], options: ReadOptions, roles: Roles, *, need_label: bool = True
) -> Reader:
    """Open files, folders, ZIP archives, or ``-`` for standard input.

    ``need_label=False`` opens further files with the ``roles`` of another reader: nothing is
    chosen automatically, and the label, weight and excluded columns may be absent.
    """
    from chisift.files.readers.opening import open_paths

    return open_paths(paths, options, roles, need_label)
