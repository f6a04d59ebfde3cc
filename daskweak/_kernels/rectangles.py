"""The greedy searches for a box with an instance of every bag. Bag b is cuts[b] to cuts[b + 1]."""

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._types import Bools, Float64s, Ints

# Scaled sizes that differ by less are tied, and the first one wins.
_ROUNDING = 1e-9


@summing_kernel
def _enlargement(z: Float64s, lower: Float64s, upper: Float64s) -> float:
    total = 0.0
    for f in range(len(z)):
        below, above = lower[f] - z[f], z[f] - upper[f]
        beyond = below if below > above else above
        total += beyond if beyond > 0 else 0.0
    return total


@kernel
def _cheapest(
    Z: Float64s, start: int, stop: int, lower: Float64s, upper: Float64s
) -> tuple[int, float]:
    """The row among these that enlarges the box least, and by how much."""
    best, least = start, np.inf
    for i in range(start, stop):
        cost = _enlargement(Z[i], lower, upper)
        if cost < least - _ROUNDING:
            best, least = i, cost
    return best, least


@kernel
def _extremes(Z: Float64s, rows: Ints) -> Float64s:
    """Of each column of Z[rows]: the least, the second least, the highest, the second highest."""
    found = np.empty((4, Z.shape[1]))
    found[:2], found[2:] = np.inf, -np.inf
    for i in rows:
        for f in range(Z.shape[1]):
            z, low, high = Z[i, f], found[0, f], found[2, f]
            found[0, f], found[1, f] = min(low, z), min(found[1, f], max(low, z))
            found[2, f], found[3, f] = max(high, z), max(found[3, f], min(high, z))
    return found


@kernel
def _backfit(Z: Float64s, cuts: Ints, bags: Ints, rows: Ints) -> Float64s:
    """Choose each bag's row again while that shrinks the box; return the rows' `_extremes`."""
    edges = _extremes(Z, rows)
    lower, upper, shrank = edges[0].copy(), edges[2].copy(), len(rows) > 1
    while shrank:
        shrank = False
        for at in range(len(rows)):
            z = Z[rows[at]]
            for f in range(len(z)):
                lower[f] = edges[1, f] if z[f] == edges[0, f] else edges[0, f]
                upper[f] = edges[3, f] if z[f] == edges[2, f] else edges[2, f]
            present = _enlargement(z, lower, upper)
            if present > 0:
                row, cost = _cheapest(Z, cuts[bags[at]], cuts[bags[at] + 1], lower, upper)
                if cost < present - _ROUNDING:
                    rows[at], shrank = row, True
                    edges = _extremes(Z, rows)
    return edges


@kernel
def grow(Z: Float64s, cuts: Ints, first_bag: int, first_row: int) -> Ints:
    """A row of every bag, such that the sum of the sides of their bounding box is small."""
    n_bags = len(cuts) - 1
    bags, rows, n_covered = np.full(n_bags, first_bag), np.full(n_bags, first_row), 1
    lower, upper = Z[first_row].copy(), Z[first_row].copy()
    # A bag's cost falls by at most as much as the bounds move out, so most needn't be looked at.
    floors, moved = np.zeros(n_bags), 0.0
    floors[first_bag] = np.inf
    while n_covered < n_bags:
        best_bag, best_row, least = -1, -1, 1e300
        for bag in range(n_bags):
            if floors[bag] - moved > least:
                continue
            row, cost = _cheapest(Z, cuts[bag], cuts[bag + 1], lower, upper)
            floors[bag] = cost + moved
            if cost == 0:
                bags[n_covered], rows[n_covered], floors[bag] = bag, row, np.inf
                n_covered += 1
            elif cost < least - _ROUNDING:
                best_bag, best_row, least = bag, row, cost
        if best_bag >= 0:
            bags[n_covered], rows[n_covered], floors[best_bag] = best_bag, best_row, np.inf
            n_covered += 1
            edges = _backfit(Z, cuts, bags[:n_covered], rows[:n_covered])
            moved += _enlargement(edges[0], lower, upper) + _enlargement(edges[2], lower, upper)
            lower, upper = edges[0], edges[2]
    return rows


@kernel
def _plan_move(
    values: Float64s,
    order: Ints,
    sign: float,
    owners: Ints,
    inside: Bools,
    left: Ints,
    most: int,
) -> tuple[int, int, int]:
    """Move a side just past the outermost negative, then on to the next positive.

    `order` runs inwards from that side. Returns how much of it is passed, and how many positives
    and negatives that expels; 0 passed if it empties a bag or expels over `most` positives.
    """
    cost, expelled, passed, limit, allowed = 0, 0, 0, np.inf, True
    while passed < len(order) and allowed:
        i = order[passed]
        if inside[i] and owners[i] < 0:
            expelled, limit = expelled + 1, min(limit, sign * values[i])
        elif inside[i]:
            if sign * values[i] > limit:
                break
            cost, left[owners[i]] = cost + 1, left[owners[i]] - 1
            allowed = cost <= most and left[owners[i]] > 0
        passed += 1
    for i in order[:passed]:
        if inside[i] and owners[i] >= 0:
            left[owners[i]] += 1
    if not allowed or passed == len(order):
        return 0, 0, 0
    # Negatives level with the next positive stay in the box.
    while values[order[passed - 1]] == values[order[passed]]:
        passed -= 1
        expelled -= inside[order[passed]]
    return passed, cost, expelled


@kernel
def _tighten(orders: Ints, columns: Float64s, owners: Ints, inside: Bools, edges: Ints) -> None:
    """Move every side in to the outermost positive, expelling the negatives beyond it."""
    for side in range(len(edges)):
        order, values = _inwards(orders, side), columns[side // 2]
        first = edges[side]
        while not (inside[order[first]] and owners[order[first]] >= 0):
            first += 1
        while values[order[edges[side]]] != values[order[first]]:
            inside[order[edges[side]]] = False
            edges[side] += 1


@kernel
def _inwards(orders: Ints, side: int) -> Ints:
    return orders[side // 2, :: 1 - 2 * (side % 2)]


@kernel
def shrink(columns: Float64s, orders: Ints, owners: Ints, lives: Ints) -> Bools:
    """Which instances stay in the box as it expels negatives, the cheapest move first.

    `columns` (d, n) is the instances transposed, and `orders` sorts each row of it. `owners` has
    each instance's positive bag, or -1, and no bag may lose as many instances as it has `lives`.
    Side 2f is the lower bound of feature f, and 2f + 1 the upper.
    """
    inside, edges = np.ones(len(owners), np.bool_), np.zeros(2 * len(columns), np.int64)
    left = lives.copy()
    while True:
        _tighten(orders, columns, owners, inside, edges)
        best, length, least, most_expelled = -1, 0, len(owners), 0
        for side in range(len(edges)):
            order, sign = _inwards(orders, side)[edges[side] :], 1.0 - 2 * (side % 2)
            passed, cost, expelled = _plan_move(
                columns[side // 2], order, sign, owners, inside, left, least
            )
            if passed and (cost < least or expelled > most_expelled):
                best, length, least, most_expelled = side, passed, cost, expelled
        if best < 0:
            return inside
        for i in _inwards(orders, best)[edges[best] : edges[best] + length]:
            if inside[i] and owners[i] >= 0:
                left[owners[i]] -= 1
            inside[i] = False
