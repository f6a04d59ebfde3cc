"""The three sums that every distance here is made of: of squares, of sizes, and of mismatches.

Such a sum over the differences between two rows is their *gap*. It is taken in float64 from the
differences themselves, so nothing cancels and copies have the gap 0.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel, summing_kernel
from daskweak._kernels.vectors import (
    Vector,
    broadcast,
    lanes,
    load,
    multiply_add,
    splat_like,
    store,
    where_less,
)
from daskweak._types import Float64s, Floats, Ints

SQUARES, SIZES, MISMATCHES = 2, 1, 0

ROWS = 4


@inlined
def plus_term(terms: int, total: Vector, difference: Vector, zero: Vector, one: Vector) -> Vector:
    if terms == SQUARES:
        return multiply_add(difference, difference, total)
    size = where_less(difference, zero, zero - difference, difference)
    return total + size if terms == SIZES else where_less(zero, size, total + one, total)


@inlined
def _four(terms: int, X: Float64s, i: int, tiles: Floats, at: int) -> tuple[Vector, ...]:
    d, last = X.shape[1], len(X) - 1
    i1, i2, i3 = min(i + 1, last), min(i + 2, last), min(i + 3, last)
    zero, one = splat_like(X, 0.0), splat_like(X, 1.0)
    g0 = g1 = g2 = g3 = zero
    for f in range(d):
        y = load(tiles, at + f * 2 * lanes(X))
        g0 = plus_term(terms, g0, broadcast(X, i * d + f) - y, zero, one)
        g1 = plus_term(terms, g1, broadcast(X, i1 * d + f) - y, zero, one)
        g2 = plus_term(terms, g2, broadcast(X, i2 * d + f) - y, zero, one)
        g3 = plus_term(terms, g3, broadcast(X, i3 * d + f) - y, zero, one)
    return g0, g1, g2, g3


@inlined
def four_gaps(terms: int, X: Float64s, i: int, tiles: Floats, at: int) -> tuple[Vector, ...]:
    """From X[i : i + 4] to the half of a tile that starts `at`. The last row pads X."""
    # A constant in each call lets the compiler drop the other terms from the loop.
    if terms == SQUARES:
        return _four(SQUARES, X, i, tiles, at)
    if terms == SIZES:
        return _four(SIZES, X, i, tiles, at)
    return _four(MISMATCHES, X, i, tiles, at)


@kernel
def to_tiles(terms: int, X: Float64s, tiles: Floats) -> Float64s:
    """From each row of X to each row in `pairs.tiled` tiles. Both sides come out padded."""
    n_tiles, d, width = tiles.shape
    step = n_tiles * width
    gaps = np.empty((-(-len(X) // ROWS) * ROWS, step))
    for i in range(0, len(X), ROWS):
        for j in range(0, step, lanes(X)):
            side = j % (2 * lanes(X))
            g0, g1, g2, g3 = four_gaps(terms, X, i, tiles, (j - side) * d + side)
            store(gaps, i * step + j, g0)
            store(gaps, (i + 1) * step + j, g1)
            store(gaps, (i + 2) * step + j, g2)
            store(gaps, (i + 3) * step + j, g3)
    return gaps


@summing_kernel
def paired(terms: int, X: Floats, Y: Float64s, partners: Ints) -> Float64s:
    """From each row of X to Y[partners]."""
    gaps = np.empty(len(X))
    for i in range(len(X)):
        j, total = np.uint64(partners[i]), 0.0
        for f in range(X.shape[1]):
            size = abs(np.float64(X[i, f]) - Y[j, f])
            total += size * size if terms == SQUARES else size if terms == SIZES else size > 0
        gaps[i] = total
    return gaps
