"""The public edge: checks of arguments, with messages that say what is possible."""

import difflib
from collections.abc import Callable, Iterable
from numbers import Integral, Real
from typing import TypeVar

from chisift.errors import Message, Option, UsageError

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
    """Give a function or class its public address, which is the one that pickles then hold."""
    thing.__module__ = "chisift"
    return thing
