"""Vectors of 16 float32 or 8 float64 lanes, for tiles that must stay in registers.

They are LLVM's generic vector type, which becomes one AVX-512 register, two AVX2 or four NEON ones.
A vector has the dtype of the array that it came from, and `+`, `-`, `*` and `/` work lane by lane.
Arrays are C-contiguous, and offsets count elements from their start.
"""

import operator
from collections.abc import Callable
from math import factorial, log
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
"""Of float32. `lanes` gives the number for either dtype."""
SQUARE = 8
"""The side of the square that `transpose_square` moves."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)

Vector = Any
"""Exists only inside compiled code."""
_Definition = tuple[Any, Callable[..., Any]]


class _VectorType(types.Type):
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"daskweak.vector({dtype})")
        self.dtype, self.count = dtype, LANES * 32 // dtype.bitwidth


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.count))


def _define_operator(operation: Callable[..., Any], instruction: str) -> None:
    @type_callable(operation)
    def typer(context: Any) -> Callable[..., Any]:
        return lambda a, b: a if isinstance(a, _VectorType) and a == b else None

    @lower_builtin(operation, _VectorType, _VectorType)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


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


def _multiply_add(builder: Any, *operands: Any) -> Any:
    vector = operands[0].type
    name = f"llvm.fmuladd.v{vector.count}{vector.element.intrinsic_name}"
    kind = ir.FunctionType(vector, [vector] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


@intrinsic
def lanes(typing: Any, array: Any) -> _Definition:
    """How many elements of `array` make a vector; a constant to the compiler."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_constant(types.intp, _VectorType(array.dtype).count)

    return types.intp(array), emit


def _emit_splat(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _repeat(builder, args[-1], signature.return_type.count)


@intrinsic
def splat(typing: Any, value: Any) -> _Definition:
    """`value` in every lane, as float32."""
    return _VectorType(types.float32)(types.float32), _emit_splat


@intrinsic
def splat_like(typing: Any, array: Any, value: Any) -> _Definition:
    """`value` in every lane, in the dtype of `array`."""
    return _VectorType(array.dtype)(array, array.dtype), _emit_splat


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> _Definition:
    vector = _VectorType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _pointer(context, builder, array, args[0], args[1], vector.count)
        return builder.load(address, align=4)

    return vector(array, types.intp), emit


@intrinsic
def broadcast(typing: Any, array: Any, offset: Any) -> _Definition:
    """One element of `array` in every lane."""
    vector = _VectorType(array.dtype)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = builder.load(_pointer(context, builder, array, args[0], args[1], 1), align=4)
        return _shuffle(builder, one, one, [0] * vector.count)

    return vector(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> _Definition:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _pointer(context, builder, array, args[0], args[1], vector.count)
        builder.store(args[2], address, align=4)

    return types.none(array, types.intp, _VectorType(array.dtype)), emit


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> _Definition:
    """a * b + c, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _multiply_add(builder, *args)

    return a(a, a, a), emit


@intrinsic
def where_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> _Definition:
    """`then` in the lanes where a < b, `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), emit


@intrinsic
def not_above(typing: Any, a: Any, b: Any) -> _Definition:
    """A bit for each lane, set unless a > b (so also for NaN)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_unordered("<=", args[0], args[1])
        return builder.zext(builder.bitcast(flags, ir.IntType(a.count)), ir.IntType(64))

    return types.uint64(a, a), emit


# Within ±ln(2) / 2, the exponential series is exact to rounding after this many terms.
_SERIES_TERMS = {32: 8, 64: 13}


@intrinsic
def exp(typing: Any, x: Any) -> _Definition:
    """eˣ for x ≤ 0, as 2ⁿ times a series in x − n ln 2. It is 0 rather than subnormal."""
    limits = np.finfo(x.dtype.name)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        constant, integers = args[0].type, ir.VectorType(ir.IntType(limits.bits), x.count)
        # Adding this rounds to an integer, and leaves n's biased exponent in the lowest bits.
        rounder = constant(1.5 * 2.0**limits.nmant + limits.maxexp - 1)
        rounded = _multiply_add(builder, args[0], constant(1 / log(2)), rounder)
        rest = _multiply_add(builder, builder.fsub(rounded, rounder), constant(-log(2)), args[0])
        series, *terms = (
            constant(1 / factorial(i)) for i in range(_SERIES_TERMS[limits.bits])[::-1]
        )
        for term in terms:
            series = _multiply_add(builder, series, rest, term)
        power = builder.shl(builder.bitcast(rounded, integers), integers(limits.nmant))
        result = builder.fmul(series, builder.bitcast(power, constant))
        normal = builder.fcmp_ordered(">", args[0], constant(0.9 * log(limits.tiny)))
        return builder.select(normal, result, constant(0.0))

    return x(x), emit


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
