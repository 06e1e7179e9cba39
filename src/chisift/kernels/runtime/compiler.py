"""From a kernel to its machine code, by Numba, whose private interfaces this module uses."""

import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType

import numba
from llvmlite import binding, ir
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.registry import CPUDispatcher, cpu_target
from numba.core.typed_passes import NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic

# Kernels never allocate, so they need none of Numba's reference counting (`_nrt`). There is no
# `fastmath`, which would remove both the NaN checks and the compensation of sums.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def machine_code(
    function: Callable[..., object], arguments: Sequence[object]
) -> tuple[bytes, str, str]:
    """Return an object file for such arguments, and the names of its entry and its environment."""
    # The code serves every later `int`, so the size of this one must not choose its type.
    signature = tuple(numba.typeof(0 if type(each) is int else each) for each in arguments)
    with global_compiler_lock, _compiling():
        dispatcher = CPUDispatcher(_linked(function), {}, dict(_OPTIONS), _Compiler)
        dispatcher.compile(signature)
    result = dispatcher.overloads[signature]
    names = result.fndesc.llvm_cpython_wrapper_name, result.fndesc.env_name
    return result.library._get_compiled_object(), *names


def declare_symbols() -> None:
    """Tell LLVM of all that Numba's code may call on this platform."""
    with global_compiler_lock:
        cpu_target.target_context.codegen()


def _linked(function: Callable[..., object]) -> FunctionType:
    """Return a copy of a function that calls Numba's own objects for its pieces."""
    used = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    pieces = {name: _piece(each) for name, each in used.items() if hasattr(each, "is_instruction")}
    return FunctionType(function.__code__, function.__globals__ | pieces)


@functools.cache
def _piece(function: Callable[..., object]) -> object:
    if vars(function)["is_instruction"]:
        return intrinsic(function)
    options = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return CPUDispatcher(_linked(function), {}, options, _Compiler)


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
        super().add_ir_module(ir_module)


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
