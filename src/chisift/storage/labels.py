"""Classes as JSON, with their types."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from chisift.arrays import Array
from chisift.storage.archive import require

_MICROSECOND = datetime.timedelta(microseconds=1)
#: The types that JSON lacks, each with the way to and from text. A datetime is also a date.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "microseconds": (
        datetime.timedelta,
        lambda span: str(span // _MICROSECOND),
        lambda text: int(text) * _MICROSECOND,
    ),
    "uuid": (UUID, str, UUID),
    "decimal": (Decimal, str, Decimal),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def pack_classes(classes: Array) -> dict[str, Any]:
    """Return classes as plain values."""
    if len(set(classes.tolist())) < len(classes):
        raise ValueError("Two columns of y have one name, and cannot be saved. Rename one.")
    return {"dtype": classes.dtype.name, "values": list(map(_packed, classes.tolist()))}


def unpack_classes(packed: dict[str, Any]) -> Array:
    """Undo `pack_classes`."""
    labels, dtype = list(map(_unpacked, packed["values"])), np.dtype(packed["dtype"])
    require(dtype.kind in "biufO" and len(set(labels)) == len(labels), "the list of classes")
    classes = np.array(labels, dtype)
    require(classes.tolist() == labels, "the type of the classes")
    require(all(label == label for label in labels), "the list of classes")
    return classes


def _packed(label: Any) -> Any:
    if label is None or type(label) in (str, int, float, bool):
        return label
    for name, (kind, to_text, from_text) in _AS_TEXT.items():
        if isinstance(label, kind):
            if from_text(text := to_text(label)) != label:
                raise ValueError(
                    f"The label {label} cannot be saved exactly. Count with strings or numbers."
                )
            return {name: text}
    raise ValueError(
        f"Labels of type {type(label).__name__} cannot be saved. Count with strings or numbers."
    )


def _unpacked(label: Any) -> Any:
    if not isinstance(label, dict):
        return label
    ((name, text),) = label.items()
    return _AS_TEXT[name][2](text)
