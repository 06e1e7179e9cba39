"""The decorators that compile kernels. No other module uses Numba's private interfaces."""

import functools
import gc
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias, TypeVar, cast

import llvmlite
import numba
from numba.core import config
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.core.typing import Signature
from numba.misc.appdirs import user_cache_dir

from chisift.runtime.cache import Cache, source_digest

Result = TypeVar("Result")
#: What Numba gives a function that emits LLVM code.
Context: TypeAlias = BaseContext
Types: TypeAlias = Signature

# Kernels never allocate, so they need none of Numba's reference counting (`_nrt`). There is no
# `fastmath`, which would remove both the NaN checks and the compensation of sums.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}

#: Called, with no arguments, each time a kernel has to be compiled.
on_compile: set[Callable[[], None]] = set()

_CACHE = Cache(
    [
        *([Path(config.CACHE_DIR, "chisift")] if config.CACHE_DIR else []),
        Path(__file__).parents[1] / "kernels" / "__pycache__",
        Path(user_cache_dir("numba", appauthor=False), "chisift"),
    ],
    f"{sys.version} {numba.__version__} {llvmlite.__version__} {config.OPT} {config.BOUNDSCHECK}",
)
_prune_once = functools.cache(_CACHE.prune)


def cache_folder() -> Path | None:
    """Return the folder that compiled kernels are kept in, or ``None`` if none can be written."""
    return _CACHE.writable()


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a loop that Python calls: lazily for each signature, cached, without the GIL."""
    dispatcher = _Kernel(function, {}, dict(_OPTIONS))
    dispatcher._cache = _Signatures(function)
    return cast(Callable[..., Result], dispatcher)


def inlined(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a piece of a loop that only kernels call."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Callable[..., Result], CPUDispatcher(function, {}, options))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def compile(self, sig: object) -> object:
        with _interrupts_held(), global_compiler_lock, _compiling():
            return super().compile(sig)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Put Ctrl-C off until the block ends: LLVM's calls into Python would swallow its error."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda _, frame: held.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(signal.SIGINT, held[0])


@contextmanager
def _compiling() -> Iterator[None]:
    """Rest the garbage collector, and overrule NUMBA_DISABLE_JIT: kernels cannot run as Python."""
    collecting, disabled = gc.isenabled(), config.DISABLE_JIT
    gc.disable()
    config.DISABLE_JIT = False
    try:
        yield
    finally:
        config.DISABLE_JIT = disabled
        if collecting:
            gc.enable()


class _Signatures(NullCache):  # type: ignore[misc]
    """A kernel's files in the cache.

    Numba's own cache has no checksum, misses edits to imported modules, and numbers signatures in
    an index, so that two processes that fill it at once can file one's code under another.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        module = Path(function.__code__.co_filename)
        self._source, self._kernel = source_digest(module), f"{module.stem}.{function.__name__}"

    def _name(self, sig: object, codegen: JITCPUCodegen) -> str:
        return _CACHE.name(self._source, self._kernel, f"{sig!r} {codegen.magic_tuple()}")

    def load_overload(self, sig: object, target_context: Context) -> CompileResult | None:
        if stored := _CACHE.read(self._name(sig, target_context.codegen())):
            return CompileResult._rebuild(target_context, *pickle.loads(stored))
        for listener in on_compile:
            listener()
        return None

    def save_overload(self, sig: object, cres: CompileResult) -> None:
        _CACHE.write(self._name(sig, cres.codegen), dumps(cres._reduce()))
        _prune_once()
