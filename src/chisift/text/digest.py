"""Telling one tokenizer function from another, in any process, by its name and what it does."""

import hashlib
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress

#: Tokenizers differ in case, punctuation, scripts, endings and stop words, so it has them all.
#: Stored digests depend on every character of it.
_SAMPLE = (
    'The U.S. e-mails weren\'t running; "Crème brûlée" costs $1,234.50 (or 7%)!\n'
    "#tag @name a_b c/d|e:f\tg+h=i <b>it is</b> https://example.org/?q=1 привет 我喜欢篮球 😀\n"
    "I said that she and he would not be there with us, but they have no very good studies of "
    "international mice to show you for this, as we do in an office on its own at 10:30."
)


def name_of(function: Callable[[str], object]) -> str:
    """Return a function's name; a lambda, which has none, goes by a checksum of its code."""
    name: str = getattr(function, "__qualname__", type(function).__qualname__)
    if not name.endswith("<lambda>"):
        return name
    code = function.__code__
    constants = [each for each in code.co_consts if isinstance(each, str | int)]
    return f"<lambda {zlib.crc32(repr((code.co_code, code.co_names, constants)).encode()):08x}>"


def digest_of(function: Callable[[str], Iterable[str]]) -> str:
    """Return a digest of a function's tokens for a sample text, as ``scheme:hexadecimal``."""
    tokens: list[str] = []
    with suppress(Exception):  # a tokenizer for one kind of text may refuse the sample
        tokens = list(map(str, function(_SAMPLE)))
    # Sorted, because a function may return a set, whose order differs between processes.
    return "sample:" + hashlib.sha256(ascii(sorted(tokens)).encode()).hexdigest()[:16]
