"""Telling one tokenizer function from another of the same name, in any process."""

import copyreg
import functools
import hashlib
import itertools
import types
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass

_SAMPLE = (
    'The U.S. e-mails weren\'t running; "Crème brûlée" costs $1,234.50 (or 7%)!\n'
    "#tag @name a_b c/d|e:f\tg+h=i <b>it is</b> https://example.org/?q=1 привет 我喜欢篮球 😀"
)
#: How far into a function's values the digest looks: levels, items of one, and items in all.
_DEEPEST, _LARGEST, _MOST = 8, 50_000, 200_000


def name_of(function: Callable[[str], object]) -> str:
    """Return a function's name; a lambda, which has none, goes by a checksum of its code."""
    name: str = getattr(function, "__qualname__", type(function).__qualname__)
    if not name.endswith("<lambda>"):
        return name
    code = function.__code__
    constants = [each for each in code.co_consts if isinstance(each, str | int)]
    return f"<lambda {zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}>"


def digest_of(function: Callable[[str], Iterable[str]]) -> str:
    """Return a digest of a function's tokens for a sample text, and of the values that it holds."""
    tokens: list[str] = []
    with suppress(Exception):  # it need not take every text
        tokens = list(map(str, function(_SAMPLE)))
    owner = function.__self__ if isinstance(function, types.MethodType) else function
    return _hashed([*tokens, name_of(function), _first_seen(_Same(owner), _Same(_body(function)))])


def _body(function: object) -> object:
    return function.__func__ if isinstance(function, types.MethodType) else None


@dataclass(frozen=True, eq=False)
class _Same:
    thing: object

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self.thing is other.thing


@functools.lru_cache(maxsize=16)
def _first_seen(owner: _Same, body: _Same) -> str:
    """Look only once, so that a function with a cache or a counter stays itself."""
    return _hashed(itertools.islice(_values((owner.thing, body.thing), _DEEPEST), _MOST))


def _hashed(values: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(values)).encode()).hexdigest()[:16]


def _values(thing: object, depth: int) -> Iterator[str]:
    """Describe a thing without addresses, bytecode or the order of sets, which all vary."""
    if isinstance(thing, str | bytes | int | float | None):
        yield repr(thing)
    elif isinstance(thing, type | types.ModuleType):
        yield thing.__name__
    elif isinstance(thing, Mapping | Set | list | tuple) and len(thing) > _LARGEST:
        yield str(len(thing))
    elif depth and isinstance(thing, Mapping | Set):
        items = thing.items() if isinstance(thing, Mapping) else thing
        described = (itertools.islice(_values(item, depth - 1), _MOST) for item in items)
        yield from sorted(map(" ".join, described))
    elif depth:
        for part in thing if isinstance(thing, list | tuple) else _parts(thing):
            yield from _values(part, depth - 1)


def _parts(thing: object) -> Iterator[object]:
    with suppress(Exception):  # an empty cell, or an object that cannot be pickled
        if isinstance(thing, types.FunctionType):
            yield from (thing.__qualname__, thing.__defaults__, thing.__kwdefaults__)
            names, texts = _mentions(thing.__code__)
            yield from (names, texts, *(cell.cell_contents for cell in thing.__closure__ or ()))
            used = (thing.__globals__.get(name) for name in sorted(names))
            yield from (value for value in used if not isinstance(value, dict))  # often caches
        else:
            yield type(thing)
            reduce = copyreg.dispatch_table.get(type(thing), lambda it: it.__reduce_ex__(4))
            reduced = getattr(thing, "__wrapped__", None) or reduce(thing)
            yield from reduced[1:3] if isinstance(reduced, tuple) else [reduced]


def _mentions(code: types.CodeType) -> tuple[set[str], set[str]]:
    """Return the names and the strings in some code."""
    names, texts = set(code.co_names), set[str]()
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            more_names, more_texts = _mentions(constant)
            names, texts = names | more_names, texts | more_texts
        else:
            parts = constant if isinstance(constant, tuple | frozenset) else [constant]
            texts |= {part for part in parts if isinstance(part, str)}
    return names, texts
