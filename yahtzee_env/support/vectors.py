"""Several floats as one value in a kernel, which stays in the processor's vector registers.

Loops whose lengths depend on the game then cost no more than loops of fixed length. Each function
is written twice: in NumPy, which defines it and runs when the JIT is off, and as LLVM instructions.
Vectors also support `+` and `*`, and `*` and `/` by a float32.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.datamodel import models
from numba.extending import lower_builtin, register_model, type_callable

from yahtzee_env.support.arrays import Array, Floats

LANES = 64
Vector = Floats


def load_lanes(rows: Floats, row: int) -> Vector:
    """One row of a matrix that is LANES wide."""
    return rows[row].copy()  # type: ignore[no-any-return]


def store_lanes(rows: Floats, row: int, vector: Vector) -> None:
    rows[row] = vector


def load_eight(row: Floats, start: int) -> Vector:
    return row[start : start + 8].copy()


def store_eight(row: Floats, start: int, vector: Vector) -> None:
    row[start : start + 8] = vector


def store_eight_bytes(row: Array, start: int, word: int) -> None:
    row[start : start + 8] = np.array([word], np.int64).view(row.dtype)


def larger(one: Vector, other: Vector) -> Vector:
    return np.maximum(one, other)


def high_product(one: int, other: int) -> int:
    """The upper 64 bits of the product of two numbers that are not negative."""
    return int(one) * int(other) >> 64


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector{width}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(ir.FloatType(), vector.width))


def _define(function: Any, kinds: tuple[Any, ...], typer: Any, lower: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: typer)
    lower_builtin(function, *kinds)(lower)


def _define_access(load: Any, store: Any, width: int, ndim: int) -> None:
    vector = _VectorType(width)

    def fits(array: Any) -> bool:
        return bool((array.dtype, array.ndim, array.layout) == (types.float32, ndim, "C"))

    def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        index = context.cast(builder, values[1], signature.args[1], types.intp)
        start = builder.mul(index, index.type(width if ndim == 2 else 1))
        pointer = context.get_value_type(vector).as_pointer()
        return builder.bitcast(builder.gep(data, [start]), pointer)

    def lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address(context, builder, signature, values), align=4)

    def lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    def type_store(array: Any, at: Any, value: Any) -> Any:
        return types.none if fits(array) and value == vector else None

    place = types.Array, types.Integer
    _define(load, place, lambda array, at: vector if fits(array) else None, lower_load)
    _define(store, (*place, _VectorType), type_store, lower_store)


def _define_pair(function: Any, lower: Callable[[Any, Any, Any], Any]) -> None:
    _define(
        function,
        (_VectorType, _VectorType),
        lambda one, other: one if isinstance(one, _VectorType) and one == other else None,
        lambda context, builder, signature, values: lower(builder, *values),
    )


def _define_scaling(function: Any, lower: Callable[[Any, Any, Any], Any]) -> None:
    def typer(one: Any, other: Any) -> Any:
        return one if isinstance(one, _VectorType) and other == types.float32 else None

    def lower_scaling(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, number = values
        numbers = builder.insert_element(vector, number, ir.IntType(32)(0))
        all_the_first = ir.Constant(ir.VectorType(ir.IntType(32), vector.type.count), None)
        return lower(builder, vector, builder.shuffle_vector(numbers, numbers, all_the_first))

    _define(function, (_VectorType, types.float32), typer, lower_scaling)


def _lower_store_bytes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    row, start, word = values
    first = builder.gep(context.make_array(signature.args[0])(context, builder, row).data, [start])
    builder.store(word, builder.bitcast(first, word.type.as_pointer()), align=1)
    return context.get_dummy_value()


def _lower_high_product(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    wide = ir.IntType(128)
    product = builder.mul(*(builder.zext(value, wide) for value in values))
    return builder.trunc(builder.lshr(product, wide(64)), ir.IntType(64))


_define_access(load_lanes, store_lanes, LANES, ndim=2)
_define_access(load_eight, store_eight, 8, ndim=1)
_define_pair(operator.add, lambda builder, one, other: builder.fadd(one, other))
_define_pair(operator.mul, lambda builder, one, other: builder.fmul(one, other))
_define_pair(larger, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define_scaling(operator.mul, lambda builder, one, other: builder.fmul(one, other))
_define_scaling(operator.truediv, lambda builder, one, other: builder.fdiv(one, other))
_define(
    high_product,
    (types.Integer, types.Integer),
    lambda one, other: types.int64,
    _lower_high_product,
)
_define(
    store_eight_bytes,
    (types.Array, types.int64, types.int64),
    lambda row, start, word: types.none if row == types.int8[::1] else None,
    _lower_store_bytes,
)
