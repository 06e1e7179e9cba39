"""`chisift.load`."""


@public
def load(path: FilePath, *, memory_limit: int | str | None = None) -> "Counts | TextSelector":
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
            return Counts(Pass(read_table(archive)))
        from chisift.estimators.text_selector import restored

        return restored(read_choice(archive))
