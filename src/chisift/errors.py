"""Errors and warnings, whose messages name options in a way that each front end can spell."""

import difflib
import inspect
import string
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from numbers import Integral, Real
from types import FrameType
from typing import Any, Self, TypeVar


@dataclass(frozen=True)
class Option:
    """An argument by its name in Python, with or without a value."""

    name: str
    value: object = None

    def __str__(self) -> str:
        return self.name if self.value is None else f"{self.name}={self.value!r}"


class Message(str):
    """Text as Python's users read it, which remembers where it names options.

    The template is a literal. A field is filled from the keywords or else names an option, perhaps
    with a value. A keyword may itself be an `Option` or a `Message`.

    >>> message = Message("{n:,} are left. Lower {min_df}, or use {combine:max}.", n=1200)
    >>> message
    "1,200 are left. Lower min_df, or use combine='max'."
    >>> spelt(message, lambda option: f"--{option.name} {option.value or 'N'}")
    '1,200 are left. Lower --min_df N, or use --combine max.'
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, template: str, /, **values: object) -> Self:
        return cls.of([template] if isinstance(template, Message) else _filled(template, values))

    @classmethod
    def of(cls, parts: Iterable[str | Option]) -> Self:
        """Join plain text, options and other messages."""
        flat = [each for part in parts for each in getattr(part, "parts", [part])]
        message = super().__new__(cls, "".join(map(str, flat)))
        message.parts = tuple(flat)
        return message

    def __reduce__(self) -> tuple[object, ...]:
        return Message.of, (self.parts,)


def _filled(template: str, values: dict[str, object]) -> Iterator[str | Option]:
    formatter = string.Formatter()
    for text, name, spec, conversion in formatter.parse(template):
        yield text
        if name is None:
            continue
        if name not in values:
            yield Option(name, {"True": True, "False": False}.get(spec or "", spec or None))
        elif isinstance(value := values[name], Option | Message) and not conversion:
            yield value
        else:
            yield format(formatter.convert_field(value, conversion), spec or "")


def spelt(said: str | BaseException, spell: Callable[[Option], str]) -> str:
    """Return a note, a warning or an error with its options in a front end's own spelling."""
    message = said.args[0] if isinstance(said, BaseException) and said.args else said
    if not isinstance(message, Message):
        return str(said)
    return "".join(part if isinstance(part, str) else spell(part) for part in message.parts)


class UsageError(ValueError):
    """A mistake whose message names an option. The arguments are those of `Message`."""

    def __init__(self, template: str, /, **values: object) -> None:
        super().__init__(Message(template, **values))


class ChangedError(ValueError):
    """The user's ``X`` is read again, and is no longer what was counted."""

    def __init__(self) -> None:
        super().__init__(
            "X was changed after it was scored, and its tests need it as it was. Read the result "
            "before you change it, or change a copy."
        )

    def __reduce__(self) -> tuple[object, ...]:
        return ChangedError, ()


class DataError(ValueError):
    """A bad value or, without a row, a bad column. Its place is data, so that it can be moved."""

    def __init__(
        self, problem: str, remedy: str, row: int | None, column: int | str | None = None
    ) -> None:
        if row is None:
            parts = [f"Column {column!r} ", problem]
        else:
            parts = [problem, f" at row {row}", "" if column is None else f", column {column!r}"]
        super().__init__(Message.of([*parts, ". ", remedy]))
        self.problem, self.remedy, self.row, self.column = problem, remedy, row, column

    def __reduce__(self) -> tuple[object, ...]:
        return DataError, (self.problem, self.remedy, self.row, self.column)

    def shifted(self, rows: int, columns: int = 0) -> "DataError":
        """Return the same fault, seen from that many rows and columns before the block."""
        column = self.column + columns if isinstance(self.column, int) else self.column
        row = None if self.row is None else self.row + rows
        return DataError(self.problem, self.remedy, row, column)

    def named(self, names: Sequence[str] | None) -> "DataError":
        """Return the same fault with its column's name in place of its number."""
        if names is None or not isinstance(self.column, int):
            return self
        return DataError(self.problem, self.remedy, self.row, names[self.column])


_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)
#: For each module that calls chisift, the registry by which a warning is shown there only once.
_warned: dict[str, dict[str | tuple[str, type[Warning], int], int]] = {}


@contextmanager
def noting_warnings() -> Iterator[list[str]]:
    """Yield a list that gets a copy of each warning that this thread issues in the block."""
    token = _heard.set(heard := list[str]())
    try:
        yield heard
    finally:
        _heard.reset(token)
        if (outer := _heard.get()) is not None:
            outer += heard


def warn(template: str, /, **values: object) -> None:
    """Issue a `UserWarning`, made as a `Message` is, at the first caller outside chisift."""
    message = Message(template, **values)
    if (heard := _heard.get()) is not None:
        heard.append(message)
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("chisift."):
        frame = frame.f_back
    # `warnings.warn` would add its registry to the caller's globals, perhaps during a loop on them.
    module = frame.f_globals.get("__name__", "<string>")
    place = frame.f_code.co_filename, frame.f_lineno, module, _warned.setdefault(module, {})
    warnings.warn_explicit(UserWarning(message), UserWarning, *place)


def cannot_add(difference: str, remedy: str = "Count both in the same way.") -> ValueError:
    """Return the error for counts that were not made alike."""
    return ValueError(Message.of(["These counts cannot be added: ", difference, ". ", remedy]))


# The public edge: checks of arguments, with messages that say what is possible.

Named = TypeVar("Named", bound=Callable[..., object])


def one_of(name: str, value: object, choices: Iterable[object]) -> None:
    """Require ``value`` to be among ``choices``; suggest the nearest if it is misspelt."""
    choices = list(choices)
    if value in choices:
        return
    by_text = {str(choice).lower(): choice for choice in choices}
    near = difflib.get_close_matches(str(value).lower(), by_text, n=1)
    hint = f" Did you mean {by_text[near[0]]!r}?" if near else ""
    listed = ", ".join(map(repr, choices[:40])) + (", ..." if len(choices) > 40 else "")
    raise ValueError(f"Unknown {name} {value!r}.{hint} Choose from: {listed}.")


def one_or_several(value: object) -> list[Any]:
    """Return an argument that may be one value or several as a list. Text is one value."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def whole_number(name: str, value: object, least: int) -> int:
    """Require an integer of at least ``least``. ``name`` is an option's, or a `Message`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise _must_be(name, f"a whole number of at least {least}", value)
    return int(value)


def number_between(name: str, value: object, low: float, high: float) -> float:
    """Require a real number from ``low`` to ``high``."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise _must_be(name, f"a number from {low:g} to {high:g}", value)
    return float(value)


def _must_be(name: str, what: str, value: object) -> UsageError:
    subject = name if isinstance(name, Message) else Option(name)
    return UsageError("{it} must be {what}, not {value!r}.", it=subject, what=what, value=value)


def public(thing: Named) -> Named:
    """Give a function or class its public address, which is the one that pickles then hold.

    Its signature goes without annotations, which would bury the docstring in `help`.
    """
    thing.__module__ = "chisift"
    owners = (each for each in getattr(thing, "__mro__", ()) if "chisift" in each.__module__)
    for own in [thing, *(member for owner in owners for member in vars(owner).values())]:
        if inspect.isfunction(each := getattr(own, "__func__", own)):
            parameters = inspect.signature(each).parameters.values()
            plain = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
            vars(each)["__signature__"] = inspect.Signature(plain)
    return thing
