"""The tile behind sums and minima over all pairs: two vectors of rows against three other rows.

It sums squared differences in the data's own dtype. So nothing cancels, copies are at distance 0,
and a distance is the same in either direction and in any tile.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.vectors import (
    Vector,
    broadcast,
    exp,
    lanes,
    load,
    multiply_add,
    splat_like,
    store,
    where_less,
)
from daskweak._types import Floats

_CACHE_LINE = 64


@kernel
def tiled(X: Floats) -> Floats:
    """X as (tiles, d, two vectors of rows), padded with zeros; no vector spans cache lines."""
    (n, d), width = X.shape, 2 * lanes(X)
    n_tiles = -(-n // width)
    room = np.zeros((n_tiles * d + 1) * width, X.dtype)
    skip = -np.int64(room.ctypes.data) % _CACHE_LINE // room.itemsize
    tiles = room[skip : skip + n_tiles * d * width].reshape(n_tiles, d, width)
    for i in range(n):
        for f in range(d):
            tiles[i // width, f, i % width] = X[i, f]
    return tiles


@inlined
def _plus_square(total: Vector, x: Vector, y: Vector) -> Vector:
    return multiply_add(x - y, x - y, total)


@inlined
def _squares(tiles: Floats, tile: int, Y: Floats, j: int, last: int) -> tuple[Vector, ...]:
    """From the two halves of a tile to Y[j : j + 3], where row `last` stands in for any later."""
    d, half = tiles.shape[1], lanes(tiles)
    at0, at1, at2 = j * d, min(j + 1, last) * d, min(j + 2, last) * d
    l0 = l1 = l2 = r0 = r1 = r2 = splat_like(tiles, 0.0)
    for f in range(d):
        at = (tile * d + f) * 2 * half
        left, right = load(tiles, at), load(tiles, at + half)
        y = broadcast(Y, at0 + f)
        l0, r0 = _plus_square(l0, left, y), _plus_square(r0, right, y)
        y = broadcast(Y, at1 + f)
        l1, r1 = _plus_square(l1, left, y), _plus_square(r1, right, y)
        y = broadcast(Y, at2 + f)
        l2, r2 = _plus_square(l2, left, y), _plus_square(r2, right, y)
    return l0, l1, l2, r0, r1, r2


@inlined
def _lower(a: Vector, b: Vector) -> Vector:
    return where_less(a, b, a, b)


@inlined
def to_nearest(tiles: Floats, Y: Floats, start: int, stop: int, squares: Floats) -> None:
    """For each row in the tiles, its squared distance to the nearest of Y[start:stop]."""
    half = lanes(tiles)
    for tile in range(len(tiles)):
        left = right = splat_like(tiles, np.inf)
        for j in range(start, stop, 3):
            l0, l1, l2, r0, r1, r2 = _squares(tiles, tile, Y, j, stop - 1)
            left = _lower(_lower(left, l0), _lower(l1, l2))
            right = _lower(_lower(right, r0), _lower(r1, r2))
        store(squares, 2 * tile * half, left)
        store(squares, (2 * tile + 1) * half, right)


@kernel
def gaussian_sums(X: Floats, Y: Floats, weights: Floats) -> Floats:
    """Σ weights[j] · exp(−‖x − Y[j]‖²) for each row x of X. All three have one dtype."""
    tiles, half, zero = tiled(X), lanes(X), splat_like(X, 0.0)
    sums, padded = np.empty(2 * len(tiles) * half, X.dtype), np.zeros(len(Y) + 2, X.dtype)
    padded[: len(Y)] = weights
    for tile in range(len(tiles)):
        left = right = zero
        for j in range(0, len(Y), 3):
            l0, l1, l2, r0, r1, r2 = _squares(tiles, tile, Y, j, len(Y) - 1)
            w0, w1, w2 = broadcast(padded, j), broadcast(padded, j + 1), broadcast(padded, j + 2)
            left += w0 * exp(zero - l0) + w1 * exp(zero - l1) + w2 * exp(zero - l2)
            right += w0 * exp(zero - r0) + w1 * exp(zero - r1) + w2 * exp(zero - r2)
        store(sums, 2 * tile * half, left)
        store(sums, (2 * tile + 1) * half, right)
    return sums[: len(X)]
