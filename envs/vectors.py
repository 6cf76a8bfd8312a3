"""Eight floats in one register, for kernels whose rows are too short for LLVM to vectorise."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_WIDTH = 8

_IR_VECTOR = ir.VectorType(ir.FloatType(), VECTOR_WIDTH)
_FUSING = ("contract",)
_VECTOR = type("Vector", (types.Type,), {})("vector")


@register_model(type(_VECTOR))
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _IR_VECTOR)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _IR_VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + VECTOR_WIDTH]` of a flat float32 array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4, typ=_IR_VECTOR)

    return (_VECTOR(array, types.int64), emit) if array.dtype == types.float32 else None


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return (types.none(array, types.int64, _VECTOR), emit) if array.dtype == types.float32 else None


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """The number in every element of a vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_IR_VECTOR(ir.Undefined), values[0], ir.IntType(32)(0))
        return builder.shuffle_vector(
            first, first, ir.VectorType(ir.IntType(32), VECTOR_WIDTH)(None)
        )

    return _VECTOR(types.float32), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _IR_VECTOR])
        add_up = cgutils.get_or_insert_function(
            builder.module, shape, f"llvm.vector.reduce.fadd.v{VECTOR_WIDTH}f32"
        )
        return builder.call(add_up, [ir.FloatType()(-0.0), values[0]], fastmath=("reassoc",))

    return types.float32(_VECTOR), emit


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(_: Any) -> Any:
        return lambda left, right: _VECTOR if left == right == _VECTOR else None

    @lower_builtin(operation, _VECTOR, _VECTOR)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=_FUSING)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
