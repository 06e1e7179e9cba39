"""Eight float64 values at a time, for loops that the compiler cannot vectorise by itself.

Each function is a few LLVM vector instructions, which LLVM lowers to whatever the processor has.
They can be called only from kernels, and check no bounds.
"""

import functools
from collections.abc import Iterable

from llvmlite import ir

from chisift.arrays import Floats, written_zeros
from chisift.kernels.runtime.instructions import (
    Builder,
    Code,
    Context,
    Type,
    Types,
    Value,
    Values,
    address,
    spread,
    types,
)
from chisift.kernels.runtime.jit import instruction

LANES = 8
_I32 = ir.IntType(32)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ZEROS = ir.Constant(_VECTOR, None)


@functools.cache
def _lanes() -> Type:
    """Return Numba's type for a vector."""
    from numba.extending import models, register_model

    class Lanes(types.Type):  # type: ignore[misc, name-defined]
        pass

    register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
    return Lanes("Lanes")


def in_lanes(n_rows: int, width: int) -> Floats:
    """Return zeros, in rows that fill whole vectors of the processor and start on a cache line."""
    width = -(-width // LANES) * LANES
    room = written_zeros(n_rows * width + LANES)
    skip = -room.ctypes.data // room.itemsize % LANES
    return room[skip : skip + n_rows * width].reshape(n_rows, width)


def _indices(values: Iterable[int]) -> Value:
    return ir.Constant(ir.VectorType(_I32, LANES), list(values))


def _from_int64(builder: Builder, values: Value) -> Value:
    """Convert as if unsigned, which needs no AVX-512 to be vectorised, and put the sign back."""
    sizes = builder.bitcast(builder.uitofp(values, _VECTOR), values.type)
    signs = builder.and_(values, values.type([-(2**63)] * LANES))
    return builder.bitcast(builder.or_(sizes, signs), _VECTOR)


@instruction
def load(_: object, array: Type, start: Type, count: Type) -> Code:
    """Return ``array[start : start + min(count, 8)]`` as floats, padded with zeros.

    Of a negative value, only the sign is sure to be kept.
    """

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        pointer = address(context, builder, array, args[0], args[1], stored)
        positions = ir.Constant(ir.VectorType(args[2].type, LANES), list(range(LANES)))
        mask = builder.icmp_signed("<", positions, spread(builder, args[2], LANES))
        is_float = isinstance(array.dtype, types.Float)
        name = f"llvm.masked.load.v{LANES}{'f' if is_float else 'i'}{array.dtype.bitwidth}.p0"
        prototype = ir.FunctionType(stored, [pointer.type, _I32, mask.type, stored])
        masked_load = builder.module.declare_intrinsic(name, fnty=prototype)
        values = builder.call(masked_load, [pointer, _I32(1), mask, ir.Constant(stored, None)])
        if is_float:
            return values if stored == _VECTOR else builder.fpext(values, _VECTOR)
        if array.dtype == types.int64:
            return _from_int64(builder, values)
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(values, _VECTOR)

    return _lanes()(array, types.int64, types.int64), emit


@instruction
def add_scaled(_: object, array: Type, start: Type, values: Type, weight: Type) -> Code:
    """Do ``array[start : start + 8] += weight * values``."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> None:
        pointer = address(context, builder, array, args[0], args[1], _VECTOR)
        scaled = builder.fmul(args[2], spread(builder, args[3], LANES))
        builder.store(builder.fadd(builder.load(pointer, align=8), scaled), pointer, align=8)

    return types.none(array, types.int64, _lanes(), types.float64), emit


@instruction
def positive(_: object, values: Type) -> Code:
    """Return ``values > 0`` as ones and zeros."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        ones = ir.Constant(_VECTOR, [1.0] * LANES)
        return builder.select(builder.fcmp_ordered(">", args[0], _ZEROS), ones, _ZEROS)

    return values(values), emit


@instruction
def lesser(_: object, a: Type, b: Type) -> Code:
    """Return ``np.where(a < b, a, b)``."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return a(a, b), emit


@instruction
def any_negative(_: object, values: Type) -> Code:
    """Return ``(values < 0).any()``."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        bits = builder.bitcast(builder.fcmp_ordered("<", args[0], _ZEROS), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_lanes()), emit


@instruction
def transpose(_: object, square: Type) -> Code:
    """Turn a tuple of eight columns into a tuple of eight rows."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        vectors = [builder.extract_value(args[0], k) for k in range(LANES)]
        for span in (1, 2, 4):  # swap the off-diagonal squares of each size
            upper = _indices(LANES + k - span if k & span else k for k in range(LANES))
            lower = _indices(LANES + k if k & span else k + span for k in range(LANES))
            vectors = [
                builder.shuffle_vector(
                    vectors[k & ~span], vectors[k | span], lower if k & span else upper
                )
                for k in range(LANES)
            ]
        return context.make_tuple(builder, square, vectors)

    return square(square), emit


@instruction
def widened(_: object, value: Type, array: Type) -> Code:
    """Return a value that is not negative in the type of an array, in a way that vectorises."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        given = types.uint64 if value == types.int64 else value
        return context.cast(builder, args[0], given, array.dtype)

    return array.dtype(value, array), emit


@instruction
def plus_scaled(_: object, total: Type, values: Type, weight: Type) -> Code:
    """Return ``total + weight * values``, so that a sum stays in a register."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        return builder.fadd(args[0], builder.fmul(args[1], spread(builder, args[2], LANES)))

    return total(total, values, weight), emit
