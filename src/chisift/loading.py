"""Opening what was saved."""

import os
from typing import TYPE_CHECKING

from chisift.checks import one_of
from chisift.files.archive import open_archive
from chisift.files.saved import read_table
from chisift.results.counts import Counts

if TYPE_CHECKING:
    from chisift.estimators.text_selector import TextSelector


def load(
    path: str | os.PathLike[str], *, memory_limit: int | str | None = None
) -> "Counts | TextSelector":
    """Read what `Counts.save` or `TextSelector.save` wrote. No code in the file is ever run.

    A file that is damaged, of a newer format, or larger than ``memory_limit`` (by default, half of
    the memory) raises a ``ValueError``.

    >>> import chisift, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     chisift.count_text(["late goal", "late vote"], [1, 2]).save(f"{folder}/day.counts")
    ...     load(f"{folder}/day.counts")
    <Counts of text: 2 rows, 2 classes, 3 features>
    """
    with open_archive(path, memory_limit) as archive:
        one_of("content", archive.header["content"], ("counts", "text_selector"))
        if archive.header["content"] == "counts":
            return Counts(read_table(archive))
        from chisift.estimators.text_selector import TextSelector
        from chisift.files.saved import read_choice

        return TextSelector._of(read_choice(archive))
