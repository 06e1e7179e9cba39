"""AnnData objects: a matrix of cells by genes, whose labels are columns of ``obs``."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from chisift.data.frames import is_a
from chisift.data.rows import ROLES, Rows, check_indexes
from chisift.errors import DataError, Message, UsageError, one_of


@dataclass(frozen=True, eq=False)
class AnnotatedRows(Rows):
    """The rows of an AnnData object. They are a matrix, whatever their values look like."""

    layers: tuple[str, ...] = ()


@contextmanager
def pointing_to_layers(rows: object) -> Iterator[None]:
    """Add to an error about negative values where an AnnData object may have its counts."""
    try:
        yield
    except DataError as error:
        if not (isinstance(rows, AnnotatedRows) and error.problem.startswith("Negative")):
            raise
        where = Message(
            "name its counts in {layer}, from {names}", names=", ".join(map(repr, rows.layers))
        )
        lead = Message(
            "If X was scaled, {remedy}. ", remedy=where if rows.layers else "use X.raw.to_adata()"
        )
        remedy = Message.of([lead, error.remedy])
        raise DataError(error.problem, remedy, error.row, error.column) from None


def is_annotated(X: object) -> bool:
    """Return whether ``X`` is an AnnData object."""
    return is_a(X, "anndata", "AnnData")


def values_of(X: Any, layer: str | None) -> Any:
    """Return a layer of an AnnData object, or its ``X``. Any other container is its own values."""
    if not is_annotated(X):
        if layer is not None:
            raise UsageError(
                "{layer} names a layer of an AnnData object, and X is none. Leave it out."
            )
        return X
    layers = _layers(X)
    if layer is not None and not layers:
        raise UsageError("X has no layers. Leave {layer} out, or use X.raw.to_adata().")
    if layer is not None:
        one_of("layer", layer, layers)
        return X.layers[layer]
    if (values := X.X) is None:
        raise UsageError(
            "X.X is empty. Name one of its layers in {layer}: {names}.", names=list(layers)
        )
    return values


def unpacked(rows: Rows, layer: str | None) -> Rows:
    """Return rows whose ``X`` is an AnnData object as its matrix, its names and columns of obs."""
    values = values_of(rows.X, layer)
    if values is rows.X:
        return rows
    obs = rows.X.obs
    obs = obs.to_memory() if hasattr(obs, "to_memory") else obs  # a lazy object's
    check_indexes(replace(rows, X=obs))
    roles = {role: _from_obs(obs, role, getattr(rows, role)) for role in ROLES}
    names = list(rows.X.var_names) if rows.feature_names is None else rows.feature_names
    return AnnotatedRows(values, **roles, feature_names=names, layers=_layers(rows.X))


def _layers(X: Any) -> tuple[str, ...]:
    return tuple(name for name in X.layers if name is not None)


def _from_obs(obs: Any, role: str, value: Any) -> Any:
    """Return the columns that an argument names, or the argument itself if it holds values."""
    is_list = role == "given" and isinstance(value, list | tuple) and 0 < len(value) != len(obs)
    names = value if is_list else [value]
    if not all(isinstance(name, str) for name in names):
        return value
    for name in names:
        one_of(f"column of obs for {role}", name, obs.columns)
    return obs[list(names)] if role == "given" else obs[value]
