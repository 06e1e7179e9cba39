"""The decorators that make kernels. Numba is imported only if the cache lacks one."""

import functools
import os
import pickle
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import llvmlite
import numpy as np
from llvmlite import binding

from chisift.atomic import signals_held, user_cache
from chisift.kernels.runtime.cache import Cache, source_digest
from chisift.kernels.runtime.loader import load, numba_folder

Result = TypeVar("Result")

#: The level of x86-64 that processors have had since about 2015, and what it adds to the last.
_PORTABLE = "x86-64-v3"
_PORTABLE_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")

#: Called, with no arguments, each time a kernel has to be compiled.
on_compile: set[Callable[[], None]] = set()

#: The wrapper of each kernel for each signature that this process has met.
_loaded: dict[tuple[object, str], object] = {}
#: What else steers Numba's code: its options, and the processor that it is for.
_SETTINGS = ("NUMBA_OPT", "NUMBA_BOUNDSCHECK", "NUMBA_ENABLE_AVX")
_TARGET_SETTINGS = ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES")


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a loop that Python calls: lazily for each signature, cached, without the GIL."""
    wrappers = dict[object, Any]()

    @functools.wraps(function)
    def call(*arguments: object) -> Result:
        if (wrapper := wrappers.get(kinds := _kinds(arguments))) is None:
            wrapper = wrappers[kinds] = _specialised(function, arguments)
        result: Result = wrapper(None, arguments, None)
        return result

    return call


def bound(compiled: Callable[..., Result], *arguments: object) -> Callable[[], Result]:
    """Do `functools.partial` for a kernel that is called thousands of times on the same arrays."""
    wrapper = _specialised(vars(compiled)["__wrapped__"], arguments)
    return functools.partial(wrapper, None, arguments, None)


def inlined(function: Callable[..., Result]) -> Callable[..., Result]:
    """Mark a piece of a loop that only kernels call."""
    vars(function)["is_instruction"] = False
    return function


def instruction(definition: Callable[..., object]) -> Callable[..., Any]:
    """Mark a definition in LLVM code, which kernels call without its first argument."""
    vars(definition)["is_instruction"] = True
    return definition


def _kinds(values: tuple[Any, ...]) -> tuple[object, ...]:
    """Return, as quickly as may be, something that differs wherever Numba's types would."""
    return (
        *[
            (each.dtype, each.ndim, each.flags.num)
            if isinstance(each, np.ndarray)
            else _kinds(each)
            if isinstance(each, tuple)
            else type(each)
            for each in values
        ],
    )


def _described(value: object) -> str:
    """Spell out a value's type, as finely as Numba divides them and no more."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_described, value))})"
    if not isinstance(value, np.ndarray):
        return {int: "int64", float: "float64"}.get(type(value), type(value).__name__)
    order = "C" if value.flags.c_contiguous else "F" if value.flags.f_contiguous else "A"
    return f"{value.dtype.str} {value.ndim}{order}{'' if value.flags.writeable else ' read-only'}"


def _specialised(function: Callable[..., object], arguments: tuple[object, ...]) -> Any:
    """Return the wrapper for such arguments: from this process, the cache or the compiler."""
    if (known := (function, _described(arguments))) not in _loaded:
        # LLVM's calls into Python would swallow the exception of a signal's handler.
        with signals_held(), _lock:
            if known not in _loaded:
                _loaded[known] = load(*pickle.loads(_stored(*known, arguments)))
    return _loaded[known]


def _stored(
    function: Callable[..., object], signature: str, arguments: tuple[object, ...]
) -> bytes:
    module = Path(function.__code__.co_filename)
    source, name = source_digest(module), f"{module.stem}.{function.__name__}"
    files = [_cache().name(source, name, f"{signature} {target}") for target in _targets()]
    if stored := next(filter(None, map(_cache().read, files)), None):
        return stored
    for listener in on_compile:
        listener()
    from chisift.kernels.runtime.compiler import machine_code

    _cache().write(files[0], stored := pickle.dumps(machine_code(function, arguments)))
    _prune_once()
    return stored


@functools.cache
def _cache() -> Cache:
    named = os.environ.get("NUMBA_CACHE_DIR")
    folders = [
        *([Path(named, "chisift")] if named else []),
        Path(__file__).parents[1] / "__pycache__",
    ]
    with suppress(RuntimeError):
        folders.append(user_cache())
    release = (numba_folder() / "_version.py").read_text("utf-8")
    settings = list(map(os.environ.get, _SETTINGS))
    return Cache(folders, f"{sys.version} {release} {llvmlite.__version__} {settings}")


@functools.cache
def _prune_once() -> None:
    _cache().prune()


def cache_folder() -> Path | None:
    """Return the folder that compiled kernels are kept in, or ``None`` if none can be written."""
    return _cache().writable()


@functools.cache
def _targets() -> list[tuple[str, str, str]]:
    """Return the processor that Numba compiles for, and any other whose code runs here."""
    triple, (name, features) = binding.get_process_triple(), map(os.environ.get, _TARGET_SETTINGS)
    try:
        host = binding.get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on some platforms
        host = binding.FeatureMap()
    own = (
        triple,
        name or binding.get_host_cpu_name(),
        host.flatten() if features is None else features,
    )
    is_open = name is None and features is None and all(map(host.get, _PORTABLE_FEATURES))
    return [own, (triple, _PORTABLE, "")] if is_open else [own]


def compile_portably() -> None:
    """Make code for any current x86-64 processor, if this is one and Numba has not yet chosen."""
    if len(_targets()) > 1 and "numba" not in sys.modules:
        os.environ.update(zip(_TARGET_SETTINGS, (_PORTABLE, ""), strict=True))
        _targets.cache_clear()


# A child has only the thread that forked, so a lock that another held would stay held for good,
# over half-made code. The fork waits for that thread to finish its kernel.

_lock = threading.RLock()
_held_for_fork: list[Any] = []


def _before_fork() -> None:
    _lock.acquire()
    _held_for_fork.append(_lock)
    if numbas := getattr(sys.modules.get("numba.core.compiler_lock"), "global_compiler_lock", None):
        numbas.acquire()
        _held_for_fork.append(numbas)


def _after_fork() -> None:
    held, _held_for_fork[:] = _held_for_fork[::-1], []
    for lock in held:
        lock.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
