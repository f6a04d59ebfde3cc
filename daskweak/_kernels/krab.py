"""KRAB's criterion for all ways to cut one more edge of a tree, in one scan.

Node 0 is the root, and any other comes after its parent and names the edge to it. `totals` (m, 3)
has each node's rows, and the length and number of the edges within it.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._types import Bools, Float64s, Ints


@inlined
def _terms(rows: float, length: float, count: float) -> tuple[float, float, float]:
    """A taxon's part in ln h, and in the sum and the number of the means that make ρ̄."""
    if count < 0.5:
        return np.log(rows), 0.0, 0.0
    return np.log(rows), max(length, 0.0) / count, 1.0


@kernel
def with_each_cut(
    parents: Ints, totals: Float64s, lengths: Float64s, merits: Float64s, power: float, cut: Bools
) -> Float64s:
    """F once each edge is cut besides those in `cut`, or -inf. `merits` is ln(length · λ).

    `power` is h's. Lengths are in units of the median edge, which stands in for ρ̄ where no taxon
    has an edge.
    """
    m, below = len(parents), totals.copy()
    for node in range(m - 1, 0, -1):
        if not cut[node]:
            below[parents[node], 0] += below[node, 0]
            below[parents[node], 1] += below[node, 1] + lengths[node]
            below[parents[node], 2] += below[node, 2] + 1
    tops, own = np.zeros(m, np.int64), np.empty((m, 3))
    k, n, merit, logs, means, counted = 1, 0.0, 0.0, 0.0, 0.0, 0.0
    for node in range(m):
        tops[node] = node if node == 0 or cut[node] else tops[parents[node]]
        if tops[node] == node:
            a, b, c = _terms(below[node, 0], below[node, 1], below[node, 2])
            own[node, 0], own[node, 1], own[node, 2] = a, b, c
            k, n, merit = k + 1, n + below[node, 0], merit + merits[node]
            logs, means, counted = logs + a, means + b, counted + c

    qualities, even = np.full(m, -np.inf), k * np.log(n / k)
    for node in range(m):
        top = tops[node]
        if top == node:
            continue
        rows, length, count = below[node, 0], below[node, 1], below[node, 2]
        one = _terms(rows, length, count)
        other = _terms(
            below[top, 0] - rows, below[top, 1] - length - lengths[node], below[top, 2] - count - 1
        )
        log_h = logs - own[top, 0] + one[0] + other[0] - even
        n_means = counted - own[top, 2] + one[2] + other[2]
        within = (means - own[top, 1] + one[1] + other[1]) / n_means if n_means else 1.0
        qualities[node] = (merit + merits[node] + power * log_h) / (k - 1) - np.log(
            max(within, 1e-300)
        )
    return qualities


@kernel
def sums_below(parents: Ints, values: Float64s) -> Float64s:
    """Over each node and all that hang from it."""
    sums = values.copy()
    for node in range(len(parents) - 1, 0, -1):
        sums[parents[node]] += sums[node]
    return sums
