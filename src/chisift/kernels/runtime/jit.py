"""The decorators that compile kernels. No other module uses Numba's private interfaces."""

import functools
import gc
import os
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn, TypeAlias, TypeVar, cast

import llvmlite
import numba
from llvmlite import binding, ir
from numba.core import config
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, CompileResult, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import CPUDispatcher
from numba.core.serialize import dumps
from numba.core.typed_passes import NopythonRewrites
from numba.core.typing import Signature
from numba.core.untyped_passes import InlineClosureLikes
from numba.misc.appdirs import user_cache_dir

from chisift.atomic import signals_held
from chisift.kernels.runtime.cache import Cache, source_digest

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

#: The level of x86-64 that processors have had since about 2015, and what it adds to the last.
_PORTABLE = "x86-64-v3"
_PORTABLE_FEATURES = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave")

#: Called, with no arguments, each time a kernel has to be compiled.
on_compile: set[Callable[[], None]] = set()

_CACHE = Cache(
    [
        *([Path(config.CACHE_DIR, "chisift")] if config.CACHE_DIR else []),
        Path(__file__).parents[1] / "__pycache__",
        Path(user_cache_dir("numba", appauthor=False), "chisift"),
    ],
    f"{sys.version} {numba.__version__} {llvmlite.__version__} {config.OPT} {config.BOUNDSCHECK}",
)
_prune_once = functools.cache(_CACHE.prune)

if sys.platform != "win32":
    # A child has only the thread that forked, so a lock that another held would stay held for
    # good, over half-made code. The fork waits for that thread to finish its kernel.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


def cache_folder() -> Path | None:
    """Return the folder that compiled kernels are kept in, or ``None`` if none can be written."""
    return _CACHE.writable()


def compile_portably() -> None:
    """Make code for any current x86-64 processor, if this is one. No kernel may be defined yet."""
    if _runs_portable_code():
        config.CPU_NAME, config.CPU_FEATURES = _PORTABLE, ""


@functools.cache
def _runs_portable_code() -> bool:
    """Return whether this processor can, and the user has named no other to Numba."""
    if config.CPU_NAME or config.CPU_FEATURES or not config.ENABLE_AVX:
        return False
    features = binding.get_host_cpu_features() if "x86_64" in binding.get_process_triple() else {}
    return all(features.get(name) for name in _PORTABLE_FEATURES)


def kernel(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a loop that Python calls: lazily for each signature, cached, without the GIL."""
    dispatcher = _Kernel(function, {}, dict(_OPTIONS), _Compiler)
    dispatcher._cache = _Signatures(function)
    return cast(Callable[..., Result], dispatcher)


def inlined(function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile a piece of a loop that only kernels call."""
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Callable[..., Result], CPUDispatcher(function, {}, options, _Compiler))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def compile(self, sig: object) -> object:
        # LLVM's calls into Python would swallow the exception of a signal's handler.
        with signals_held(), global_compiler_lock, _compiling():
            return super().compile(sig)

    def _compilation_chain_init_hook(self) -> None:
        """Leave other packages' extensions of Numba unloaded, unless something is compiled."""


class _Compiler(CompilerBase):  # type: ignore[misc]
    """Numba's compiler, less the work that kernels gain nothing from."""

    def define_pipelines(self) -> list[PassManager]:
        state = self.state
        library = _PieceCode if state.flags.no_cpython_wrapper else _KernelCode
        state.library = library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
        needless = (InlineClosureLikes, NopythonRewrites)  # for closures and array expressions
        pipeline.passes = [each for each in pipeline.passes if each[0] not in needless]
        pipeline.finalize()
        return [pipeline]


class _Code(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is optimised only once it is whole, and not function by function before."""

    def _optimize_functions(self, ll_module: binding.ModuleRef) -> None:
        ll_module.data_layout = self._codegen._data_layout


class _KernelCode(_Code):
    """The code of a kernel, and of its wrapper for Python, which is not worth optimising."""

    def add_ir_module(self, ir_module: ir.Module) -> None:
        if ir_module.name == "wrapper":
            (wrapper,) = (each for each in ir_module.functions if not each.is_declaration)
            wrapper.attributes.add("noinline")
            wrapper.attributes.add("optnone")
            self._entry = wrapper.name
        super().add_ir_module(ir_module)

    def serialize_using_object_code(self) -> tuple[str, str, tuple[bytes, bytes]]:
        """Keep the machine code, but of the LLVM code, which is slow to read, only a name."""
        stub = binding.parse_assembly(f'define void @"{self._entry}"() {{ ret void }}')
        return self.name, "object", (self._get_compiled_object(), stub.as_bitcode())

    def _get_module_for_linking(self) -> NoReturn:
        raise TypeError(f"A kernel calls the kernel {self.name}. Make that one `inlined`.")


class _PieceCode(_Code):
    """The code of a piece, which is optimised and made into machine code only in kernels."""

    @property
    def codegen(self) -> "_PieceCode":
        """Stands in for the engine, which Numba asks only to `set_env`."""
        return self

    def set_env(self, name: str, environment: object) -> None:
        """Do nothing: there is no machine code to write the environment's address into."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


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

    def _name(self, sig: object, target: tuple[str, ...]) -> str:
        return _CACHE.name(self._source, self._kernel, f"{sig!r} {target}")

    def load_overload(self, sig: object, target_context: Context) -> CompileResult | None:
        native = target_context.codegen().magic_tuple()
        for target in (native, *[(native[0], _PORTABLE, "")] * _runs_portable_code()):
            if stored := _CACHE.read(self._name(sig, target)):
                return CompileResult._rebuild(target_context, *pickle.loads(stored))
        for listener in on_compile:
            listener()
        return None

    def save_overload(self, sig: object, cres: CompileResult) -> None:
        _CACHE.write(self._name(sig, cres.codegen.magic_tuple()), dumps(cres._reduce()))
        _prune_once()
