"""Vectors of 16 float32 lanes, for tiles that must stay in registers.

They are LLVM's generic vector type, which becomes one AVX-512 register, two AVX2 or four NEON ones.
Arrays are C-contiguous, and offsets count elements from their start.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
SQUARE = 8
"""The side of the square that `transpose_square` moves."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)

Vector = Any
"""Exists only inside compiled code."""
_Definition = tuple[Any, Callable[..., Any]]


class _VectorType(types.Type):
    pass


_vector = _VectorType("daskweak.vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: int) -> Any:
    """The address of `count` elements, checked where numba's bounds checking is on."""
    fields = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for index in (offset, builder.add(offset, offset.type(count - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    vector = ir.VectorType(context.get_data_type(kind.dtype), count)
    return builder.bitcast(builder.gep(fields.data, [offset]), vector.as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INT, len(order))(order))


def _repeat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, _INT(0))
    return _shuffle(builder, first, first, [0] * count)


def _call(builder: Any, name: str, operands: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, operands)


@intrinsic
def splat(typing: Any, value: Any) -> _Definition:
    """`value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[0], LANES)

    return _vector(types.float32), emit


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> _Definition:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], LANES), align=4)

    return _vector(array, types.intp), emit


@intrinsic
def broadcast(typing: Any, array: Any, offset: Any) -> _Definition:
    """One element of `array` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = builder.load(_pointer(context, builder, array, args[0], args[1], 1), align=4)
        return _shuffle(builder, one, one, [0] * LANES)

    return _vector(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> _Definition:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], LANES), align=4)

    return types.none(array, types.intp, _vector), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> _Definition:
    """a * b + c, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", args)

    return _vector(_vector, _vector, _vector), emit


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> _Definition:
    """`then` in the lanes where a < b, `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return _vector(_vector, _vector, _vector, _vector), emit


@intrinsic
def not_above(typing: Any, a: Any, b: Any) -> _Definition:
    """A bit for each lane, set unless a > b (so also for NaN)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = builder.fcmp_unordered("<=", args[0], args[1])
        return builder.zext(builder.bitcast(lanes, ir.IntType(LANES)), ir.IntType(64))

    return types.uint64(_vector, _vector), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> _Definition:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.uint64), emit


# Three rounds of pairwise shuffles transpose 8 × 8; each of these is one instruction on AVX.
_TRANSPOSE_ROUNDS = (
    (1, [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]),
    (2, [0, 1, 8, 9, 4, 5, 12, 13], [2, 3, 10, 11, 6, 7, 14, 15]),
    (4, [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]),
)
_TRANSPOSED_ORDER = (0, 2, 1, 3, 4, 6, 5, 7)


@intrinsic
def transpose_square(
    typing: Any, X: Any, starts: Any, lane: Any, column: Any, origin: Any, scale: Any, tile: Any
) -> _Definition:
    """tile[column + f, lane + r] = (X.flat[starts[lane + r] + column + f] - origin[...]) * scale.

    For f and r below `SQUARE`. `origin` has X's dtype; only the result is rounded to float32.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def at(position: int, offset: Any, count: int = SQUARE) -> Any:
            kind = signature.args[position]
            return _pointer(context, builder, kind, args[position], offset, count)

        first_lane, first_column = args[2], args[3]
        index = first_lane.type
        shift = builder.load(at(4, first_column), align=4)
        factor = _repeat(builder, args[5], SQUARE)
        lines = []
        for r in range(SQUARE):
            start = builder.load(at(1, builder.add(first_lane, index(r)), 1), align=8)
            offset = builder.add(builder.extract_element(start, _INT(0)), first_column)
            line = builder.fmul(builder.fsub(builder.load(at(0, offset), align=4), shift), factor)
            lines.append(builder.fptrunc(line, ir.VectorType(_FLOAT, SQUARE)))
        for step, low, high in _TRANSPOSE_ROUNDS:
            for r in (r for r in range(SQUARE) if not r & step):
                pair = lines[r], lines[r + step]
                lines[r], lines[r + step] = (_shuffle(builder, *pair, half) for half in (low, high))
        for f, line in zip(_TRANSPOSED_ORDER, lines, strict=True):
            row = builder.mul(builder.add(first_column, index(f)), index(LANES))
            builder.store(line, at(6, builder.add(row, first_lane)), align=4)

    return types.none(X, starts, types.intp, types.intp, origin, X.dtype, tile), emit


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> _Definition:
    """Start to bring an element's cache line in. Any offset is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return types.none(array, types.intp), emit
