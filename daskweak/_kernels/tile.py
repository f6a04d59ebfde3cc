"""The tile behind every search for near rows: 16 rows against 4 prototypes, in registers.

It scores ‖c‖² − 2x·c in float32, whatever the data's dtype, after moving both sides to a nearby
origin and scaling them to about 1. That only screens: `rounding_error` bounds what a score can be
off by, and the callers settle anything closer than that with `squared_distance` in float64. So
their answers are exact, also for narrow clusters far apart, at the speed of float32.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel, summing_kernel
from daskweak._kernels.vectors import (
    LANES,
    SQUARE,
    Vector,
    broadcast,
    lanes,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    transpose_square,
)
from daskweak._types import Float32s, Floats, Ints

GROUP = 4
"""Prototypes a tile: with AVX2, eight accumulators, which hides the latency of two FMA units."""

_CACHE_LINE = 64
# After this many cache lines of a row the processor's own prefetcher has caught up.
_PREFETCH_LINES = 4


@kernel
def pack(prototypes: Floats, origin: Floats) -> tuple[Float32s, float]:
    """Set `origin` (d,) to the mean of `prototypes` (k, d); return their table and its scale.

    The table is (⌈k / 4⌉, d + 1, 4): −2c for each feature, then ‖c‖², which is inf for padding.
    """
    k, d = prototypes.shape
    total = np.zeros(d)
    for j in range(k):
        for f in range(d):
            total[f] += prototypes[j, f]
    for f in range(d):
        origin[f] = total[f] / k
    reach = 0.0
    for j in range(k):
        for f in range(d):
            reach = max(reach, abs(np.float64(prototypes[j, f]) - origin[f]))
    # A power of two scales without rounding; the limits keep it within the range of X's dtype.
    limit = 120 if origin.itemsize == 4 else 500
    scale = 2.0 ** -min(max(np.ceil(np.log2(reach)), -limit), limit) if reach > 0 else 1.0

    table = np.zeros((-(-k // GROUP), d + 1, GROUP), np.float32)
    for j in range(len(table) * GROUP):
        norm = np.inf
        if j < k:
            norm = 0.0
            for f in range(d):
                value = (np.float64(prototypes[j, f]) - origin[f]) * scale
                table[j // GROUP, f, j % GROUP] = -2 * value
                norm += value * value
        table[j // GROUP, d, j % GROUP] = norm
    return table, scale


@kernel
def new_tile(d: int) -> Float32s:
    """Room for 16 transposed rows, then their squared norms; aligned, so no load spans lines."""
    room = np.empty((d + 2) * LANES, np.float32)
    skip = -np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize
    return room[skip : skip + (d + 1) * LANES]


@inlined
def fill(
    tile: Float32s, starts: Ints, X: Floats, rows: Ints, first: int, origin: Floats, scale: float
) -> None:
    """Put X[rows[first : first + 16]] across the lanes, repeating the last row where they end."""
    d, last = X.shape[1], len(rows) - 1
    for lane in range(LANES):
        starts[lane] = np.int64(rows[np.uint64(min(first + lane, last))]) * d
    # Scattered rows defeat the processor's own prefetcher, so ask for the next tile's.
    if first + 2 * LANES <= len(rows) and rows[first + 2 * LANES - 1] - rows[first] >= 3 * LANES:
        for line in range(min(d // lanes(X) + 1, _PREFETCH_LINES)):
            for lane in range(LANES):
                prefetch(X, np.int64(rows[np.uint64(first + LANES + lane)]) * d + line * lanes(X))
    if d >= SQUARE:
        for f in range(0, d, SQUARE):
            # The last square overlaps the one before it rather than run past the row.
            for lane in range(0, LANES, SQUARE):
                transpose_square(X, starts, lane, min(f, d - SQUARE), origin, scale, tile)
    else:
        for lane in range(LANES):
            row = np.uint64(rows[np.uint64(min(first + lane, last))])
            for f in range(d):
                tile[np.uint64(f * LANES + lane)] = (X[row, f] - origin[f]) * scale
    norms = splat(0.0)
    for f in range(d):
        x = load(tile, f * LANES)
        norms = multiply_add(x, x, norms)
    store(tile, d * LANES, norms)


@inlined
def score(
    tile: Float32s, table: Float32s, group: int, d: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """‖c‖² − 2x·c of the tile's rows, for each prototype of a group."""
    at = group * (d + 1) * GROUP
    norms = at + d * GROUP
    s0, s1 = broadcast(table, norms), broadcast(table, norms + 1)
    s2, s3 = broadcast(table, norms + 2), broadcast(table, norms + 3)
    for f in range(d):
        x = load(tile, f * LANES)
        s0 = multiply_add(x, broadcast(table, at + f * GROUP), s0)
        s1 = multiply_add(x, broadcast(table, at + f * GROUP + 1), s1)
        s2 = multiply_add(x, broadcast(table, at + f * GROUP + 2), s2)
        s3 = multiply_add(x, broadcast(table, at + f * GROUP + 3), s3)
    return s0, s1, s2, s3


@inlined
def rounding_error(d: int) -> np.float32:
    """A screened ρ² is within this times (‖x‖² + ρ²) of the truth.

    The terms of a score add up to at most (2‖x‖ + ρ)² ≤ 5(‖x‖² + ρ²), and their d roundings, of
    either sign, to about √d units of 2⁻²⁴.
    """
    return np.float32(5 * (4 + 2 * np.sqrt(d)) * 2.0**-24)


UNDERFLOW = np.float32(1e-30)
"""Added to every error bound, for scores too small for float32 to tell apart."""


@summing_kernel
def squared_distance(A: Floats, i: int, B: Floats, j: int) -> float:
    """‖A[i] − B[j]‖², in float64 and without cancellation."""
    total = np.float64(0.0)
    for f in range(A.shape[1]):
        difference = np.float64(A[np.uint64(i), f]) - np.float64(B[np.uint64(j), f])
        total += difference * difference
    return total
