"""`chisift.load`."""

from typing import TYPE_CHECKING

from chisift.checks import one_of, public
from chisift.files.archive import FilePath, open_archive
from chisift.files.saved import read_counts
from chisift.results.counts import Counts

if TYPE_CHECKING:
    from chisift.estimators.table_selector import TableSelector
    from chisift.estimators.text_selector import TextSelector


@public
def load(
    path: FilePath, *, memory_limit: int | str | None = None
) -> "Counts | TextSelector | TableSelector":
    """Read counts or a selector that any release saved. No code in the file is ever run.

    Parameters
    ----------
    path : str or path-like
        A file written by `Counts.save`, `TextSelector.save` or `TableSelector.save`.
    memory_limit : int or str, optional
        The most that it may take once unpacked, such as ``"2GB"``; by default, half of the memory.

    Returns
    -------
    Counts, TextSelector or TableSelector
        Whichever was saved.

    Raises
    ------
    ValueError
        If the file is damaged, of a newer format, or too large.

    Examples
    --------
    >>> import chisift, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     chisift.count_text(["late goal", "late vote"], [1, 2]).save(f"{folder}/day.counts")
    ...     chisift.load(f"{folder}/day.counts")
    <Counts of text: 2 rows, 2 classes, 3 features>
    """
    with open_archive(path, memory_limit) as archive:
        content = archive.header["content"]
        one_of("content", content, ("counts", "text_selector", "table_selector"))
        if content == "counts":
            return Counts(read_counts(archive))
        # Only the selectors wait for scikit-learn to be imported.
        if content == "text_selector":
            from chisift.estimators import text_selector

            return text_selector.restored(archive)
        from chisift.estimators import table_selector

        return table_selector.restored(archive.state())
