"""FOREL's spheres: moving one until it rests, and finding the first that holds a row.

`reach` is a squared radius, and a row on the surface is inside.
"""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.tile import (
    GROUP,
    UNDERFLOW,
    fill,
    new_tile,
    pack,
    rounding_error,
    score,
    squared_distance,
)
from daskweak._kernels.vectors import LANES, load, lowest_bit, not_above, splat
from daskweak._types import Bools, Float64s, Floats, Ints

# Each move lowers Σ min(ρ², reach), so a sphere comes to rest. This only guards against rounding.
_MOST_MOVES = 10_000


@kernel
def _rest(
    X: Float64s,
    weights: Float64s,
    rows: Ints,
    reach: float,
    spherical: bool,
    center: Float64s,
    inside: Bools,
) -> float:
    """Move `center` (1, d) to the mean of the X[rows] within reach until those stop changing.

    Marks them in `inside`, aligned with `rows`, and returns their weight. A row is measured
    again only once the centre has travelled as far as the row was from the surface.
    """
    radius, d = np.sqrt(reach), X.shape[1]
    start, mean, offsets = center[0].copy(), center.copy(), np.zeros(d)
    near, due = np.empty(len(rows), np.int64), np.empty(len(rows))
    n_near, n_inside, weight, travelled = 0, 0, 0.0, np.inf
    inside[:] = False
    for _ in range(_MOST_MOVES):
        if travelled >= radius:
            n_near, travelled = 0, 0.0
            for i in range(len(rows)):
                if inside[i] or squared_distance(X, rows[i], center, 0) <= 4 * reach:
                    near[n_near], due[n_near] = i, 0.0
                    n_near += 1
        changed = False
        for at in range(n_near):
            if due[at] > travelled:
                continue
            i, row = near[at], rows[near[at]]
            gap = squared_distance(X, row, center, 0)
            due[at] = travelled + abs(np.sqrt(gap) - radius) - 1e-9 * radius
            if (gap <= reach) != inside[i]:
                inside[i], changed, sign = gap <= reach, True, 1 if gap <= reach else -1
                n_inside += sign
                weight += sign * weights[row]
                for f in range(d):
                    offsets[f] += sign * weights[row] * (X[row, f] - start[f])
        if not changed or n_inside == 0:
            break
        norm = 0.0
        for f in range(d):
            mean[0, f] = start[f] + offsets[f] / weight
            norm += mean[0, f] ** 2
        if spherical and norm > 0:
            for f in range(d):
                mean[0, f] /= np.sqrt(norm)
        travelled += np.sqrt(squared_distance(mean, 0, center, 0))
        for f in range(d):
            center[0, f] = mean[0, f]
    return weight if n_inside else 0.0


@kernel
def cover(
    X: Float64s,
    weights: Float64s,
    order: Ints,
    starts: Float64s,
    reach: float,
    spherical: bool,
    limit: int,
) -> tuple[Float64s, Float64s]:
    """At most `limit` spheres, each at rest on the rows that the earlier ones left; their weights.

    They begin at `starts`, and after those at the first row in `order` that is left.
    """
    limit = min(limit, len(X))
    centers, held = np.empty((limit, X.shape[1])), np.empty(limit)
    left, inside = order.copy(), np.empty(len(order), np.bool_)
    n_left, count = len(left), 0
    for attempt in range(len(starts) + limit):
        if n_left == 0 or count == limit:
            break
        for f in range(X.shape[1]):
            centers[count, f] = starts[attempt, f] if attempt < len(starts) else X[left[0], f]
        center, kept = centers[count : count + 1], 0
        held[count] = _rest(X, weights, left[:n_left], reach, spherical, center, inside[:n_left])
        for i in range(n_left):
            left[kept] = left[i]
            kept += not inside[i]
        count += kept < n_left
        n_left = kept
    return centers[:count], held[:count]


@kernel
def drift(
    X: Float64s, weights: Float64s, starts: Float64s, reach: float, spherical: bool
) -> Float64s:
    """Where spheres come to rest from `starts` if every row attracts them."""
    centers, rows, inside = starts.copy(), np.arange(len(X)), np.empty(len(X), np.bool_)
    for j in range(len(centers)):
        _rest(X, weights, rows, reach, spherical, centers[j : j + 1], inside)
    return centers


@inlined
def _admit(
    X: Floats,
    first: int,
    left: np.uint64,
    close: np.uint64,
    centers: Float64s,
    j: int,
    reach: float,
    holders: Ints,
) -> np.uint64:
    """Give sphere j the rows that it holds, of lanes both left and close. Returns those left."""
    lanes = left & close
    while lanes and j < len(centers):
        lane = lowest_bit(lanes)
        bit = np.uint64(1) << np.uint64(lane)
        lanes ^= bit
        if squared_distance(X, first + lane, centers, j) <= reach:
            holders[first + lane] = j
            left ^= bit
    return left


@kernel
def first_holders(X: Floats, centers: Float64s, reach: float) -> Ints:
    """The first sphere that holds each row, or -1. The tile screens, and float64 decides."""
    n, d = X.shape
    holders, rows, origin = np.full(n, -1, np.int32), np.arange(n), np.empty(d, X.dtype)
    table, scale = pack(centers, origin)
    tile, starts, error = new_tile(d), np.empty(LANES, np.int64), rounding_error(d)
    outer = reach * scale * scale * (1 + 2 * error) + UNDERFLOW
    for first in range(0, n, LANES):
        fill(tile, starts, X, rows, first, origin, scale)
        bound = splat(outer) - load(tile, d * LANES) * splat(1 - error)
        left = np.uint64(2 ** min(LANES, n - first) - 1)
        for group in range(len(table)):
            s0, s1, s2, s3 = score(tile, table, group, d)
            j = group * GROUP
            left = _admit(X, first, left, not_above(s0, bound), centers, j, reach, holders)
            left = _admit(X, first, left, not_above(s1, bound), centers, j + 1, reach, holders)
            left = _admit(X, first, left, not_above(s2, bound), centers, j + 2, reach, holders)
            left = _admit(X, first, left, not_above(s3, bound), centers, j + 3, reach, holders)
            if not left:
                break
    return holders


@kernel
def member_sums(X: Floats, weights: Float64s, centers: Float64s, holders: Ints) -> Float64s:
    """For each sphere Σ w(x − centre) over its rows, then Σ w: (k, d + 1)."""
    d = X.shape[1]
    sums = np.zeros((len(centers), d + 1))
    for i, j in enumerate(holders):
        if j >= 0:
            for f in range(d):
                sums[np.uint64(j), f] += weights[i] * (X[i, f] - centers[np.uint64(j), f])
            sums[j, d] += weights[i]
    return sums
