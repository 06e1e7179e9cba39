"""Python values as the JSON of a file's header. What JSON lacks is an object with a ``$`` key."""

import datetime
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from chisift.arrays import Array
from chisift.files.validation import check_strings

_MICROSECOND = datetime.timedelta(microseconds=1)
#: The types that are kept as text, each with the way there and back. A datetime is also a date.
_AS_TEXT: dict[str, tuple[type, Callable[[Any], str], Callable[[str], object]]] = {
    "$datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "$date": (datetime.date, datetime.date.isoformat, datetime.date.fromisoformat),
    "$time": (datetime.time, datetime.time.isoformat, datetime.time.fromisoformat),
    "$microseconds": (
        datetime.timedelta,
        lambda span: str(span // _MICROSECOND),
        lambda text: int(text) * _MICROSECOND,
    ),
    "$uuid": (UUID, str, UUID),
    "$decimal": (Decimal, str, Decimal),
    "$bytes": (bytes, bytes.hex, bytes.fromhex),
}


def to_json(value: object, members: dict[str, Array], path: tuple[str, ...] = ()) -> Any:
    """Return a value for `json.dumps`. Arrays of numbers go to ``members``, named by their path.

    >>> members = {}
    >>> to_json({"sizes": np.ones(2), "edges": {3: (0.5,)}}, members), list(members)
    ({'sizes': {'$array': 'sizes.float64'}, 'edges': {'$pairs': [[3, [0.5]]]}}, ['sizes.float64'])
    """
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str) or type(value) in (int, float, bool):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            return {"$objects": to_json(value.tolist(), members, path)}
        members[name := f"{'/'.join(path)}.{value.dtype.name}"] = value
        return {"$array": name} | ({} if value.ndim == 1 else {"shape": value.shape})
    if isinstance(value, list | tuple | range):
        return [to_json(each, members, (*path, str(i))) for i, each in enumerate(value)]
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and key.isidentifier() for key in value):
            return {key: to_json(each, members, (*path, key)) for key, each in value.items()}
        return {"$pairs": to_json(list(value.items()), members, path)}
    for tag, (kind, to_text, from_text) in _AS_TEXT.items():
        if isinstance(value, kind):
            if from_text(text := to_text(value)) != value:
                raise ValueError(f"{value} cannot be saved exactly. Count with strings or numbers.")
            return {tag: text}
    raise ValueError(
        f"A {type(value).__name__} cannot be saved without pickle. Count with strings or numbers."
    )


def from_json(value: object, member: Callable[[str], Array]) -> Any:
    """Undo `to_json`, given the way to read a member. Tuples come back as lists."""
    if isinstance(value, list):
        return [from_json(each, member) for each in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return member(value["$array"]).reshape(value.get("shape", -1))
    found = {key: from_json(each, member) for key, each in value.items()}
    if "$objects" in found:
        return np.array(found["$objects"], object)
    if "$pairs" in found:
        return dict(found["$pairs"])
    for tag in found.keys() & _AS_TEXT.keys():
        return _AS_TEXT[tag][2](found[tag])
    if found.keys() == {"data", "offsets"}:
        check_strings(found["data"], found["offsets"])
    return found
