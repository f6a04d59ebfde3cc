"""Distances between bags, and each bag's nearest ones."""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.pairs import tiled, to_nearest
from daskweak._types import Float64s, Floats, Ints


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
    tiles = tiled(X)
    squares, least = np.empty(len(tiles) * tiles.shape[2], X.dtype), np.empty(min(rank, len(X)))
    distances = np.empty((len(y_cuts) - 1, len(cuts) - 1))
    for j in range(len(y_cuts) - 1):
        to_nearest(tiles, Y, y_cuts[j], y_cuts[j + 1], squares)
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
