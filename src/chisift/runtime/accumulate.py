"""Summing `lanes` in registers, where adding them to an array would wait for each store."""

from llvmlite import ir

from chisift.runtime.instructions import Builder, Code, Type, Value, Values, instruction
from chisift.runtime.jit import Context, Types
from chisift.runtime.lanes import LANES


@instruction
def plus_scaled(_: object, total: Type, values: Type, weight: Type) -> Code:
    """Return ``total + weight * values``."""

    def emit(context: Context, builder: Builder, signature: Types, args: Values) -> Value:
        first = builder.insert_element(args[0], args[2], ir.IntType(32)(0))
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        return builder.fadd(
            args[0], builder.fmul(args[1], builder.shuffle_vector(first, first, zeros))
        )

    return total(total, values, weight), emit
