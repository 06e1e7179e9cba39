"""`chisift.read`."""


@public
def read(
    paths: FilePath | Iterable[FilePath],
    *,
    text: str | Sequence[str] = (),
    label: str | None = None,
    weight: str | None = None,
    exclude: str | Sequence[str] = (),
    given: str | Sequence[str] = (),
    nominal: str | Sequence[str] = (),
    label_separator: str | None = None,
    label_from: str | None = None,
    lines: bool = False,
    skip_rows: int = 0,
    input_format: str | None = None,
    header: bool = True,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    quote: str | None = None,
    sheet: str | None = None,
) -> Rows:
    """Read files as the commands do; each argument is the flag of that name in docs/files.md.

    Columns go by name, or by number from 1. The text and the label are chosen, with a note, if
    only one choice is plausible. Rows without a label are left out.

    >>> rows = read("examples/headlines.csv", text="headline", label="topic")
    >>> count_text(rows.X, rows.y)
    <Counts of text: 48 rows, 3 classes, 236 features>
    """
    from chisift.files.batches import whole
    from chisift.files.readers import ReadOptions, Roles, open_dataset

    files = [paths] if isinstance(paths, str | os.PathLike) else paths
    one = [None if name is None else str(name) for name in (label, weight, sheet)]
    layout = ReadOptions(
        input_format,
        header,
        encoding,
        delimiter,
        quote,
        one[2],
        label_from=label_from,
        lines=lines,
        skip_rows=skip_rows,
    )
    roles = Roles(
        _columns(text),
        one[0],
        one[1],
        _columns(exclude),
        label_separator,
        given=_columns(given),
        nominal=_columns(nominal),
    )
    dataset = open_dataset([os.fspath(file) for file in files], layout, roles)
    rows = whole(dataset)
    for warning in dataset.warnings:
        warn(Message.of([warning]))
    return rows


def _columns(given: object) -> tuple[str, ...]:
    """Return the names or numbers of one column or several, as text."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(map(str, several))
