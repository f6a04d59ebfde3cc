"""Distances between bags, from a tile of two vectors of instances against three instances.

It sums squared differences in the data's own dtype. So nothing cancels, copies are at distance 0,
and a distance is the same in either direction and in any tile.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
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

_CACHE_LINE = 64


@kernel
def _tiled(X: Floats) -> Floats:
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
def _lower(a: Vector, b: Vector) -> Vector:
    return where_less(a, b, a, b)


@inlined
def _to_nearest(tiles: Floats, Y: Floats, start: int, stop: int, squares: Floats) -> None:
    """For each row in the tiles, its squared distance to the nearest of Y[start:stop]."""
    n_tiles, d, width = tiles.shape
    half = lanes(tiles)
    for tile in range(n_tiles):
        left = right = splat_like(tiles, np.inf)
        for j in range(start, stop, 3):
            at0, at1, at2 = j * d, min(j + 1, stop - 1) * d, min(j + 2, stop - 1) * d
            l0 = l1 = l2 = r0 = r1 = r2 = splat_like(tiles, 0.0)
            for f in range(d):
                at = (tile * d + f) * 2 * half
                a, b = load(tiles, at), load(tiles, at + half)
                y = broadcast(Y, at0 + f)
                l0, r0 = _plus_square(l0, a, y), _plus_square(r0, b, y)
                y = broadcast(Y, at1 + f)
                l1, r1 = _plus_square(l1, a, y), _plus_square(r1, b, y)
                y = broadcast(Y, at2 + f)
                l2, r2 = _plus_square(l2, a, y), _plus_square(r2, b, y)
            left = _lower(_lower(left, l0), _lower(l1, l2))
            right = _lower(_lower(right, r0), _lower(r1, r2))
        store(squares, tile * width, left)
        store(squares, tile * width + half, right)


@inlined
def _insert(ascending: Float64s, value: float) -> None:
    """Keep the least values seen."""
    at = len(ascending) - 1
    if value < ascending[at]:
        while at > 0 and ascending[at - 1] > value:
            ascending[at] = ascending[at - 1]
            at -= 1
        ascending[at] = value


@inlined
def _ranked(values: Floats, rank: int, least: Float64s) -> float:
    """The value of that rank from below, or the highest if there are no more."""
    found = values[0]
    if rank == 1:
        for value in values:
            found = value if value < found else found
    elif rank >= len(values):
        for value in values:
            found = value if value > found else found
    else:
        for at in range(rank):
            least[at] = np.inf
        for value in values:
            _insert(least[:rank], value)
        return least[rank - 1]
    return found


@kernel
def directed(X: Floats, cuts: Ints, Y: Floats, y_cuts: Ints, rank: int) -> Float64s:
    """(bags of Y, bags of X): the rank-th least distance of an instance of X's bag to Y's."""
    tiles = _tiled(X)
    squares, least = np.empty(len(tiles) * tiles.shape[2], X.dtype), np.empty(min(rank, len(X)))
    distances = np.empty((len(y_cuts) - 1, len(cuts) - 1))
    for j in range(len(y_cuts) - 1):
        _to_nearest(tiles, Y, y_cuts[j], y_cuts[j + 1], squares)
        for i in range(len(cuts) - 1):
            distances[j, i] = np.sqrt(_ranked(squares[cuts[i] : cuts[i + 1]], rank, least))
    return distances


@kernel
def keep_nearest(distances: Float64s, first: int, nearest: Float64s) -> None:
    """Update each bag's least distances `nearest` (n_bags, k), for both bags of a pair.

    The bags stand in a ring, and the rows and columns of `distances` both start at bag `first`. A
    pair counts only from the bag that has the other less than half the ring ahead, and so once.
    """
    n = len(nearest)
    for column in range(distances.shape[1]):
        for row in range(distances.shape[0]):
            i, j = first + row, (first + column) % n
            ahead = j - i if j >= i else j - i + n
            if 0 < 2 * ahead < n or (2 * ahead == n and i < j):
                _insert(nearest[i], distances[row, column])
                _insert(nearest[j], distances[row, column])
