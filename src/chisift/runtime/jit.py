"""The decorators that compile kernels, and the cache of their machine code."""

import functools
import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps

from chisift.atomic import replacing

Result = TypeVar("Result")

# Kernels never allocate, so they need none of Numba's reference counting (`_nrt`). There is no
# `fastmath`, which would remove both the NaN checks and the compensation of sums.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

#: Called, with no arguments, each time a kernel has to be compiled.
on_compile: set[Callable[[], None]] = set()


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a loop that Python calls: lazily for each signature, cached, without the GIL."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    dispatcher._cache = _SignatureCache(function)
    return cast(Callable[..., Result], dispatcher)


def inlined(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a piece of a loop that only kernels call."""
    dispatcher = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)
    return cast(Callable[..., Result], dispatcher)


@functools.cache
def _source_digest() -> str:
    """Hash every file that machine code is made from, so that no edit leaves stale code."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("kernels/*.py"), *package.glob("runtime/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _SignatureCache(NullCache):  # type: ignore[misc]
    """One file for each signature, named by all that its code depends on.

    Numba's own cache numbers a function's signatures in a shared index, and two processes that
    fill it at once can file one signature's code under another. This one has no index. Where no
    folder can be written, or a file is damaged, the kernel is compiled again.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @functools.cached_property
    def _store(self) -> Any:
        return CompileResultCacheImpl(self._function)  # RuntimeError if no folder is writable

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = (signature, codegen.magic_tuple(), numba.__version__, sys.version, _source_digest())
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:24]
        return Path(
            self._store.locator.get_cache_path(), f"{self._store.filename_base}-{digest}.nbc"
        )

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):
            payload = pickle.loads(self._path(sig, target_context.codegen()).read_bytes())
            return self._store.rebuild(target_context, payload)
        for listener in on_compile:
            listener()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError, RuntimeError), replacing(self._path(sig, cres.codegen)) as scratch:
            scratch.write_bytes(dumps(self._store.reduce(cres)))
