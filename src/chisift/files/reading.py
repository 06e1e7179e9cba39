"""`chisift.read`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from chisift.arrays import Array
from chisift.data.columns.encoding import categorical_field
from chisift.data.columns.options import ColumnOptions
from chisift.data.columns.reading import TypedTable, typed_table
from chisift.data.rows import Rows
from chisift.errors import Message, one_or_several, public, warn
from chisift.files.batches import whole
from chisift.files.formats import FilePath
from chisift.files.readers import Reader, ReadOptions, Roles, open_dataset
from chisift.files.readers.cells import trimmed


@public
def read(
    paths: FilePath | Iterable[FilePath],
    *,
    text: str | Sequence[str] = (),
    label: str | None = None,
    weight: str | None = None,
    exclude: str | Sequence[str] = (),
    given: str | Sequence[str] = (),
    groups: str | None = None,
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
    decimal: str | None = None,
    dayfirst: bool | None = None,
) -> Rows:
    """Read files as the commands do; each argument is the flag of that name in docs/files.md.

    Columns go by name, or by number from 1. Rows without a label are left out.

    Parameters
    ----------
    paths : path or list of paths
        Files, folders or ZIP archives, which are read as one.
    text : column or columns, optional
        The columns whose cells make each row's text. By default, the one column of free text is
        taken; with none, or several, the result is a table.
    label : column, optional
        The column of classes. By default it is chosen, with a note, if only one is plausible.
    weight, groups : column, optional
        The columns of each row's weight and of its group.
    exclude, given : column or columns, optional
        The columns to leave out, and the covariates.
    nominal : column or columns, optional
        Columns whose cells stay as they are typed. The label may be one.
    label_separator : str, optional
        What stands between several labels in one cell.
    label_from : {"file", "folder"}, optional
        Name each row's class after its file or its folder.
    lines : bool, default=False
        Take each line of a text file as a document.
    skip_rows : int, default=0
        Leave out this many rows below the header.
    header : bool, default=True
        Whether the columns have names.
    input_format, encoding, delimiter, quote, sheet : str, optional
        The layout, where a file does not show it.
    decimal : {".", ","}, optional
        The decimal mark, for text such as ``1.402`` where the table does not show it.
    dayfirst : bool, optional
        Whether ``5/6/2023`` is in June, where the table does not show it.

    Returns
    -------
    Rows
        In a table, text that means numbers or dates has become those.

    Examples
    --------
    >>> from chisift import count_text
    >>> rows = read("examples/headlines.csv", text="headline", label="topic")
    >>> count_text(rows.X, rows.y)
    <Counts of text: 48 rows, 3 classes, 236 features>
    """
    conventions = ColumnOptions(decimal=decimal, dayfirst=dayfirst)
    files = [paths] if isinstance(paths, str | os.PathLike) else paths
    label, weight, groups, sheet = (
        None if name is None else str(name) for name in (label, weight, groups, sheet)
    )
    layout = ReadOptions(
        *(input_format, header, encoding, delimiter, quote, sheet),
        label_from=label_from,
        lines=lines,
        skip_rows=skip_rows,
        decimal=decimal,
    )
    roles = Roles(
        *(_columns(text), label, weight, _columns(exclude), label_separator),
        given=_columns(given),
        nominal=_columns(nominal),
        groups=groups,
        prefer="text",
        is_held_whole=True,
    )
    reader = open_dataset([os.fspath(file) for file in files], layout, roles)
    rows = whole(reader)
    for warning in reader.warnings:
        warn(Message.of([warning]))
    X = rows.X
    if reader.kind == "table":
        X, texts = _typed(X, reader, conventions)
        if len(texts) == 1 and reader.style.declared.get(texts[0], "STRING") == "STRING":
            X, rows = rows.X[texts[0]].cast(pa.large_string()), replace(rows, feature_names=None)
    return replace(
        rows,
        X=X,
        y=_as_objects(rows.y),
        given=None if rows.given is None else _typed(rows.given, reader, conventions).table,
    )


def _as_objects(labels: pa.Array) -> Array:
    """Return labels as Python's own strings, which Arrow's neither equal nor hash as."""
    if pa.types.is_list(labels.type):
        return np.fromiter(labels.to_pylist(), object, len(labels))
    coded = labels.dictionary_encode()
    classes: Array = np.array(coded.dictionary.to_pylist(), object)
    return classes.take(np.asarray(coded.indices))


def _typed(table: pa.Table, reader: Reader, conventions: ColumnOptions) -> TypedTable:
    """Return a table as other libraries expect it, with numbers, dates and null for empty cells."""
    nominal = set(reader.roles.nominal)
    table, texts = typed_table(table, conventions, nominal)
    columns, fields = table.columns, list(table.schema)
    for j, field in enumerate(fields):
        if field.name in nominal:  # or else they would be read as numbers when they are scored
            fields[j] = field.with_metadata(categorical_field([]))
        elif field.type == pa.string() and not reader.style.typed:
            columns[j] = trimmed(columns[j])
    return TypedTable(pa.Table.from_arrays(columns, schema=pa.schema(fields)), texts)


def _columns(given: object) -> tuple[str, ...]:
    """Return the names or numbers of one column or several, as text."""
    return tuple(map(str, one_or_several(given)))
