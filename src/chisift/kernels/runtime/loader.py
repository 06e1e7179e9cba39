"""From machine code to a function, without Numba, which takes a third of a short run to import.

The code has Numba's wrapper for Python, which needs only the helpers in one extension module.
"""

import ctypes
import functools
import platform
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path

from llvmlite import binding

#: The wrapper is a method of C. It gets no object, a tuple of arguments, and no keywords.
_WRAPPER = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
#: An engine frees its code with itself.
_engines: list[binding.ExecutionEngine] = []


@functools.cache
def numba_folder() -> Path:
    """Return where Numba is installed."""
    if (spec := find_spec("numba")) is None or spec.origin is None:
        raise ModuleNotFoundError("chisift needs Numba. Install it with: pip install numba")
    return Path(spec.origin).parent


def load(code: bytes, entry: str, environment: str) -> Callable[[None, object, None], object]:
    """Link an object file into this process, and return its wrapper."""
    _declare_symbols()
    # Each file has an engine of its own, since names are unique only in the process that made them.
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        jit=True
    )
    _engines.append(engine := binding.create_mcjit_compiler(binding.parse_assembly(""), machine))
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    # The wrapper insists on an environment, which it would read only to return an array.
    ctypes.c_void_p.from_address(engine.get_global_value_address(environment)).value = id(None)
    return _WRAPPER(engine.get_function_address(entry))


@functools.cache
def _declare_symbols() -> None:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    spec = PathFinder.find_spec("_helperlib", [str(numba_folder())])
    if (sys.platform, platform.machine()) != ("linux", "x86_64") or spec is None:
        from chisift.kernels.runtime.compiler import declare_symbols

        declare_symbols()  # since elsewhere Numba also stands in for parts of the C library
        return
    helpers = module_from_spec(spec).c_helpers
    sys.modules.pop(spec.name, None)
    for name, address in helpers.items():
        binding.add_symbol(f"numba_{name}", address)
