"""The rows as a user gives them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chisift.arrays import Plain
from chisift.data.frames import column_names, columns_of, is_a, is_frame
from chisift.data.matrices import take_columns
from chisift.errors import one_of, public

#: The arguments that have a value for each row, and so may name columns of a table.
ROLES = ("y", "sample_weight", "given", "groups")


@public
@dataclass(frozen=True, eq=False)
class Rows:
    """Data with its labels, ready for any function here. Made by `chisift.read`.

    Attributes
    ----------
    X
        Arrow strings for text, an Arrow table for a table, or a CSR matrix for svmlight.
    y
        A NumPy array of each row's label as text, or of its list of labels.
    sample_weight
        Each row's weight, or ``None``.
    given
        A table of the covariates, or ``None``.
    feature_names
        A name for each column; ``None`` for text.
    notes
        What was assumed or left out in reading.
    groups
        Each row's group, or ``None``.
    """

    X: Any
    y: Any = None
    sample_weight: Any = None
    given: Any = None
    feature_names: Sequence[str] | None = None
    notes: Sequence[str] = ()
    groups: Any = None

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"notes": tuple(map(str, self.notes))}


def role_columns(rows: Rows, names: Sequence[object]) -> dict[str, list[str]]:
    """Return the columns, among a table's ``names``, that each argument gives by name."""
    found = {}
    for role in ROLES:
        value = getattr(rows, role)
        if isinstance(value, str):
            one_of(f"column for {role}", value, names)
            found[role] = [value]
        elif role == "given" and isinstance(value, list | tuple) and 0 < len(value) < len(names):
            are_names = all(isinstance(each, str) and each in names for each in value)
            found |= {role: list(value)} if are_names else {}
    return found


def with_named_columns(rows: Rows) -> Rows:
    """Move the columns of a frame that ``y`` and the like name out of ``X``, and into those."""
    is_lazy = is_a(rows.X, "dask.dataframe", "DataFrame")
    names = column_names(rows.X) if is_lazy or is_frame(rows.X) else []
    if not (named := role_columns(rows, names) if names else {}):
        return rows

    def take(wanted: Sequence[object]) -> Any:
        if is_lazy:
            return rows.X[list(wanted)]
        return take_columns(rows.X, np.flatnonzero([name in wanted for name in names]))

    def one(name: str) -> Any:
        return rows.X[name] if is_lazy else columns_of(take([name]))[0]

    roles = {role: take(own) if role == "given" else one(*own) for role, own in named.items()}
    used = {name for own in named.values() for name in own}
    return replace(rows, X=take([name for name in names if name not in used]), **roles)


def drawn(rows: Rows) -> Rows:
    """Return the rows with a list for each generator beside ``X``, so that it can be read again."""
    values = {role: getattr(rows, role) for role in ROLES}
    lists: Plain = {role: list(each) for role, each in values.items() if isinstance(each, Iterator)}
    return replace(rows, **lists) if lists else rows


def check_indexes(rows: Rows) -> None:
    """Refuse pandas objects with the same rows in two orders, since rows are paired by position."""
    if not is_a(rows.X, "pandas", "DataFrame", "Series"):
        return
    index = rows.X.index
    for role in ROLES:
        other = getattr(rows, role)
        if not is_a(other, "pandas", "DataFrame", "Series") or index.equals(other.index):
            continue
        if len(index) == len(other) and index.isin(other.index).all():
            raise ValueError(
                f"X and {role} have the same index in different orders. To pair them by index, "
                f"pass {role}.loc[X.index]; to pair them by position, pass {role}.to_numpy()."
            )
