"""Sixteen float32 values that a kernel computes with as one: a SIMD vector, as a numba type.

A query's loops are so short that those of LLVM's own vectoriser take as long to enter and leave
as to run. LLVM lowers these vectors to whatever instructions the processor has.

Lanes take `+ - * /` and `abs`. Beside lanes, a number stands for lanes that all hold it.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from skmlltr._kernels.jit import subroutine

intrinsic: Any = extending.intrinsic  # whose stubs keep the first argument, which callers omit

Lanes = Any  # known only to numba, as is every value of its code generator below
LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_TYPE = _LanesType("lanes")


@subroutine
def padded(size: int) -> int:
    """The least multiple of `LANES` that holds `size` values."""
    return (size + LANES - 1) // LANES * LANES


def new_table(n_rows: int, n_columns: int) -> np.ndarray:
    """Zeros for `load` and `store`, placed so that no run of lanes straddles two cache lines."""
    size = n_rows * n_columns
    zeros = np.zeros(size + LANES, dtype=np.float32)
    start = -zeros.ctypes.data // zeros.itemsize % LANES
    return zeros[start : start + size].reshape(n_rows, n_columns)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """`matrix[row, column : column + LANES]`, which must lie inside that float32 matrix."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *values), align=4)

    return _TYPE(matrix, types.intp, types.intp), generate


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Write where `load` reads."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, matrix, *values[:3]), align=4)

    return types.none(matrix, types.intp, types.intp, _TYPE), generate


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        for half in (8, 4, 2, 1):
            partners = [lane ^ half for lane in range(LANES)]
            vector = builder.fadd(vector, _shuffled(builder, vector, partners))
        return builder.extract_element(vector, cgutils.int32_t(0))

    return types.float32(_TYPE), generate


def _address(context: Any, builder: Any, matrix_type: Any, matrix: Any, *index: Any) -> Any:
    assert (matrix_type.dtype, matrix_type.ndim, matrix_type.layout) == (types.float32, 2, "C")
    array = context.make_array(matrix_type)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, matrix_type, array, index)
    return builder.bitcast(first, _VECTOR.as_pointer())


def _shuffled(builder: Any, vector: Any, sources: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(cgutils.int32_t, LANES)(sources))


def _lanewise(instruction: Any, *operands: Any) -> Any:
    """The signature and code of `instruction(builder, *vectors)` on lanes and numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def as_vector(value: Any) -> Any:
            if value.type == _VECTOR:
                return value
            first = builder.insert_element(_VECTOR(None), value, cgutils.int32_t(0))
            return _shuffled(builder, first, [0] * LANES)

        return instruction(builder, *map(as_vector, values))

    return _TYPE(*(_TYPE if kind == _TYPE else types.float32 for kind in operands)), generate


@intrinsic
def spread(_: Any, number: Any) -> Any:
    """Lanes that all hold `number`."""
    return _lanewise(lambda builder, vector: vector, number)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then if a > b else otherwise`, in each lane."""

    def select(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)

    return _lanewise(select, a, b, then, otherwise)


def _define(operation: Any, instruction: Any, *signatures: tuple[Any, ...]) -> None:
    """Lowered directly, since numba would compile an `overload` anew for each kind of number."""

    def typer(a: Any, b: Any = None) -> Any:
        return _lanewise(instruction, *filter(None, (a, b)))[0] if _TYPE in (a, b) else None

    type_callable(operation)(lambda _: typer)
    for kinds in signatures:
        lower_builtin(operation, *kinds)(_lanewise(instruction, *kinds)[1])


def _arithmetic(operation: Any, name: str) -> None:
    def instruction(builder: Any, a: Any, b: Any) -> Any:
        return getattr(builder, name)(a, b, flags=["contract"])  # a product and a sum may fuse

    _define(operation, instruction, (_TYPE, _TYPE), (_TYPE, types.float32), (types.float32, _TYPE))


def _absolute(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    name = f"llvm.fabs.v{LANES}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [vector])


_arithmetic(operator.add, "fadd")
_arithmetic(operator.iadd, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
_define(abs, _absolute, (_TYPE,))
