"""Merging clusters that are each other's nearest.

Under these linkages a merge brings no cluster nearer to a third. So such pairs may be merged in any
order, and sorted by height they are the merges of the textbook algorithm.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.forests import root
from daskweak._types import Bools, Float64s, Ints

COMPLETE, AVERAGE, WARD = range(3)


@inlined
def _ward_row(means: Float64s, sizes: Float64s, a: int, row: Float64s) -> None:
    """Squared Ward distances from cluster a, for `means` (d, m)."""
    for j in range(len(row)):
        row[j] = 0.0
    for f in range(len(means)):
        own = means[f, a]
        for j in range(len(row)):
            row[j] += (means[f, j] - own) ** 2
    size = sizes[a]
    for j in range(len(row)):
        row[j] *= 2 * size * sizes[j] / (size + sizes[j])


@inlined
def _absorb(linkage: int, table: Float64s, alive: Ints, a: int, b: int, share: float) -> None:
    """Make b the union with a, which is that share of it."""
    if linkage == WARD:
        for f in range(len(table)):
            table[f, b] += share * (table[f, a] - table[f, b])
        return
    for j in alive:
        left, right = table[a, j], table[b, j]
        union = max(left, right) if linkage == COMPLETE else right + share * (left - right)
        table[b, j] = table[j, b] = union


@kernel
def chain(linkage: int, table: Float64s, sizes: Float64s) -> tuple[Ints, Float64s]:
    """All merges, as a member of either side and the distance, by following nearest neighbours.

    It overwrites `table`: the distances (m, m or more), or for Ward the means (d, m).
    Ward's distances come out squared.
    """
    m, sizes = len(sizes), sizes.copy()
    ends, heights = np.empty((m - 1, 2), np.int64), np.empty(m - 1)
    alive, path, length, scratch = np.arange(m), np.empty(m, np.int64), 0, np.empty(m)
    for merge in range(m - 1):
        if length == 0:
            path[0], length = alive[0], 1
        while True:
            a = path[length - 1]
            if linkage == WARD:
                _ward_row(table, sizes, a, scratch)
            row = scratch if linkage == WARD else table[a]
            # The way back wins a tie, or the path could go round in a circle.
            back = b = path[length - 2] if length > 1 else -1
            least = row[b] if length > 1 else np.inf
            for j in alive:
                if row[np.uint64(j)] < least and j != a:
                    b, least = j, row[j]
            if b == back:
                break
            path[length], length = b, length + 1
        ends[merge, 0], ends[merge, 1], heights[merge], length = a, b, least, length - 2
        for i in range(np.searchsorted(alive, a), len(alive) - 1):
            alive[i] = alive[i + 1]
        alive = alive[:-1]
        sizes[b] += sizes[a]
        _absorb(linkage, table, alive, a, b, sizes[a] / sizes[b])
    return ends, heights


@kernel
def merge_pairs(
    means: Float64s, sizes: Float64s, gaps: Float64s, partners: Ints
) -> tuple[Ints, Bools]:
    """Merge, in `means` (m, d) and `sizes`, the clusters whose nearest has none nearer.

    Returns the cluster that took each one in, or itself, and whether it took part.
    """
    hosts, changed = np.arange(len(sizes)), np.zeros(len(sizes), np.bool_)
    for a in range(len(sizes)):
        b = root(hosts, partners[a])
        # Copies all merge at once, however many have the same partner.
        if a != b and (gaps[a] == 0 or (gaps[a] <= gaps[b] and not changed[a] | changed[b])):
            hosts[a], changed[a], changed[b] = b, True, True
            sizes[b] += sizes[a]
            for f in range(means.shape[1]):
                means[b, f] += sizes[a] / sizes[b] * (means[a, f] - means[b, f])
    return hosts, changed
