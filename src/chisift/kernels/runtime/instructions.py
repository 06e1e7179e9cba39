"""Single machine instructions that Numba has no word for. Only kernels can call them."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, TypeAlias

from llvmlite import ir

from chisift.kernels.runtime.jit import instruction


class _NumbaTypes:
    """Stands for `numba.types`, which is needed only when a definition is compiled."""

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module("numba.core.types"), name)


types = _NumbaTypes()

#: Numba's context for emitting code, one of its types, and a signature of them.
Context: TypeAlias = Any
Type: TypeAlias = Any
Types: TypeAlias = Any
Builder: TypeAlias = ir.IRBuilder
Value: TypeAlias = ir.Value
Values: TypeAlias = Sequence[Value]
#: A signature, and the function that emits LLVM code for it.
Code: TypeAlias = tuple[Types, Callable[[Context, Builder, Types, Values], Value | None]]

#: The items that `bits_unlike` searches at once, and so may read past the end of those in use.
STRIDE = 64

_I1, _I8, _I32, _I64, _I128 = (ir.IntType(bits) for bits in (1, 8, 32, 64, 128))


def address(
    context: Context, builder: Builder, array_type: Type, array: Value, index: Value, of: ir.Type
) -> Value:
    """Emit ``&array[index]`` for a contiguous array, as a pointer to the LLVM type ``of``."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), of.as_pointer())


def spread(builder: Builder, scalar: Value, length: int) -> Value:
    """Emit a vector that has one value throughout."""
    first = builder.insert_element(ir.VectorType(scalar.type, length)(None), scalar, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, length)(None))


@instruction
def multiply_add(_: object, a: Type, b: Type, c: Type) -> Code:
    """Return ``a * b + c``, rounded once."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), emit


@instruction
def polynomial(_: object, coefficients: Type, x: Type) -> Code:
    """Return ``np.polyval(coefficients, x)`` for a tuple, with no loop to hinder vectorising."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        value = builder.extract_value(args[0], 0)
        for k in range(1, len(coefficients)):
            value = builder.fma(value, args[1], builder.extract_value(args[0], k))
        return value

    return types.float64(coefficients, types.float64), emit


@instruction
def plus_in_any_order(_: object, total: Type, term: Type) -> Code:
    """Return ``total + term``, and let a loop keep that sum in several parts, so it vectorises."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.fadd(*args, flags=["reassoc"])

    return types.float64(types.float64, types.float64), emit


@instruction
def load_word(_: object, text: Type, start: Type) -> Code:
    """Return the eight bytes at ``text[start]`` as a little-endian integer."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.load(address(context, builder, text, args[0], args[1], _I64), align=1)

    return types.uint64(text, types.int64), emit


@instruction
def store_word(_: object, text: Type, start: Type, word: Type) -> Code:
    """Write the eight bytes of ``word`` at ``text[start]``."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> None:
        builder.store(args[2], address(context, builder, text, args[0], args[1], _I64), align=1)

    return types.none(text, types.int64, types.uint64), emit


@instruction
def bits_unlike(_: object, array: Type, start: Type, pattern: Type) -> Code:
    """Return a bit for each of `STRIDE` items at ``array[start]``, set unless it has these bits."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        item = ir.IntType(array.dtype.bitwidth)
        block = ir.VectorType(item, STRIDE)
        loaded = builder.load(address(context, builder, array, args[0], args[1], block), align=1)
        patterns = spread(builder, builder.trunc(args[2], item), STRIDE)
        return builder.bitcast(builder.icmp_unsigned("!=", loaded, patterns), _I64)

    return types.uint64(array, types.int64, types.uint64), emit


@instruction
def store_widened(_: object, array: Type, start: Type, word: Type, base: Type) -> Code:
    """Do ``array[start + k] = base + byte k of word``, for k to 7, in an array of int64."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> None:
        wide = ir.VectorType(_I64, 8)
        values = builder.zext(builder.bitcast(args[2], ir.VectorType(_I8, 8)), wide)
        values = builder.add(values, spread(builder, args[3], 8))
        builder.store(values, address(context, builder, array, args[0], args[1], wide), align=8)

    return types.none(array, types.int64, types.uint64, types.int64), emit


@instruction
def trailing_zeros(_: object, bits: Type) -> Code:
    """Return the position of the lowest set bit, or 64."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.cttz(args[0], _I1(0))

    return types.int64(types.uint64), emit


@instruction
def count_ones(_: object, bits: Type) -> Code:
    """Return how many bits are set."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.ctpop(args[0])

    return types.int64(types.uint64), emit


@instruction
def swap_bytes(_: object, word: Type) -> Code:
    """Return the word with its bytes in the opposite order."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.bswap(args[0])

    return types.uint64(types.uint64), emit


@instruction
def folded_product(_: object, a: Type, b: Type) -> Code:
    """Return the two halves of the 128-bit product, xored: a quick and thorough mix."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        product = builder.mul(builder.zext(args[0], _I128), builder.zext(args[1], _I128))
        return builder.trunc(builder.xor(product, builder.lshr(product, _I128(64))), _I64)

    return types.uint64(types.uint64, types.uint64), emit


@instruction
def prefetch(_: object, array: Type, index: Type) -> Code:
    """Start fetching ``array[index]`` into the cache. Harmless out of bounds."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> None:
        pointer = address(context, builder, array, args[0], args[1], _I8)
        prototype = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
        call = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=prototype)
        builder.call(call, [pointer, _I32(0), _I32(3), _I32(1)])  # to read, to keep, data

    return types.none(array, types.int64), emit
