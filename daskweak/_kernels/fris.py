"""The function of rival similarity, and its sums over a matrix of distances.

D has a row for each possible prototype and a column for each row of the data.
"""

from typing import Any

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._types import Bools, Float64s, Ints

# Scores this close are ties, which go to the first, whatever rounding the data's units bring.
TIE = 1e-9
_TINY = 1e-300
# In typical distances. One wild row would otherwise carry off its cluster's mean.
_FARTHEST = 20.0


@kernel
def fris(own: Any, rival: Any) -> Any:
    """(rival − own) / (rival + own), of numbers or arrays. 0 / 0 is 0, and own = ∞ gives −1."""
    return (2 * rival + _TINY) / (own + rival + _TINY) - 1


@kernel
def rivalry(
    D: Float64s, points: Ints, classes: Ints, codes: Ints
) -> tuple[Ints, Float64s, Float64s]:
    """For each column its class, and its distances to the nearest of D[points] in it and not in it.

    Its class is its code, or for -1 that of its nearest point.
    """
    n = D.shape[1]
    taken, own, rival = codes.copy(), np.full(n, np.inf), np.full(n, np.inf)
    for j in range(len(points)):
        distances, code = D[points[j]], classes[j]
        for x in range(n):
            distance, nearest, held = distances[x], own[x], taken[x]
            switches = (codes[x] < 0) & (distance < nearest) & (held != code)
            same = switches | (held == code)
            rival[x] = nearest if switches else rival[x] if same else min(rival[x], distance)
            own[x] = min(nearest, distance) if same else nearest
            taken[x] = code if switches else held
    return taken, own, rival


@kernel
def add_gains_as_own(
    D: Float64s,
    rows: Ints,
    weights: Float64s,
    codes: Ints,
    own: Float64s,
    rival: Float64s,
    gains: Float64s,
) -> None:
    """Add to gains[class of x, c] what each row x gains from c as a prototype of its class."""
    for x in rows:
        distances, into, r1, r2, weight = D[x], gains[codes[x]], own[x], rival[x], weights[x]
        now = fris(r1, r2)
        for c in range(len(distances)):
            into[c] += weight * (fris(min(distances[c], r1), r2) - now)


@kernel
def add_gains_as_rival(
    D: Float64s,
    rows: Ints,
    weights: Float64s,
    codes: Ints,
    own: Float64s,
    rival: Float64s,
    free: Bools,
    gains: Float64s,
) -> None:
    """`add_gains_as_own` for c in another class. A `free` row goes over to it if it is nearer."""
    for x in rows:
        distances, into, r1, r2, weight = D[x], gains[codes[x]], own[x], rival[x], weights[x]
        now, switch = fris(r1, r2), r1 if free[x] else -1.0
        for c in range(len(distances)):
            distance = distances[c]
            near, far = (distance, r1) if distance < switch else (r1, distance)
            into[c] += weight * (fris(near, min(far, r2)) - now)


@summing_kernel
def best_member(D: Float64s, members: Ints, weights: Float64s, rival: Float64s) -> int:
    """The member that, as their prototype, gives the members the greatest total FRiS."""
    w, r2, gathered = weights[members], rival[members], np.empty(len(members))
    best, winner, tie = -np.inf, members[0], TIE * w.sum()
    for c in members:
        distances, total = D[c], 0.0
        for i in range(len(members)):
            gathered[i] = distances[np.uint64(members[i])]
        for i in range(len(members)):
            total += w[i] * fris(gathered[i], r2[i])
        if total > best + tie:
            best, winner = total, c
    return winner


@kernel
def mean_squares(D: Float64s, weights: Float64s, codes: Ints, k: int, unit: float) -> Float64s:
    """For each of k classes, Σ w·(D / unit)² over its rows: (k, n)."""
    sums = np.zeros((k, D.shape[1]))
    for x in range(len(D)):
        distances, into, weight, factor = D[x], sums[codes[x]], weights[x], 1 / unit
        for c in range(len(distances)):
            into[c] += weight * min(distances[c] * factor, _FARTHEST) ** 2
    return sums
