"""Per-cluster sums that follow the rows which change cluster, and the test for which ones might.

Sums (2, k, d + 1) hold weighted offsets from an origin, then the weight. Every term is split into
two limbs, each a multiple of a fixed power of two, so adding and removing rows never rounds. Sums
kept up over many steps therefore equal, bit for bit, those computed afresh after a lost cache.
"""

from math import frexp

import numpy as np

from daskweak._kernels.compile import inlined, kernel, summing_kernel
from daskweak._kernels.tile import squared_distance
from daskweak._kernels.vectors import LANES, load, lowest_bit, not_above, splat
from daskweak._types import Float32s, Float64s, Floats, Ints

_WORD = 64


def rounders(bound: float, n_terms: int) -> tuple[float, float]:
    """Constants M such that (v + M) − M rounds v to a limb, for terms with Σ|v| ≤ bound."""
    high = 6 * 2.0 ** frexp(bound)[1]
    return high, high * 2.0 ** (frexp(n_terms)[1] - 50)


@inlined
def _limbs(value: float, rounder: tuple[float, float]) -> tuple[float, float]:
    high = (value + rounder[0]) - rounder[0]
    return high, ((value - high) + rounder[1]) - rounder[1]


@inlined
def _add(
    sums: Float64s, cluster: int, column: int, value: float, rounder: tuple[float, float]
) -> None:
    high, low = _limbs(value, rounder)
    sums[0, np.uint64(cluster), np.uint64(column)] += high
    sums[1, np.uint64(cluster), np.uint64(column)] += low


@summing_kernel
def scatter_dense(X: Floats, weights: Float64s, origin: Float64s) -> float:
    """Σ w‖x − origin‖². Empty `weights` stand for ones, here and below."""
    total = 0.0
    for i in range(len(X)):
        norm = 0.0
        for f in range(X.shape[1]):
            norm += (X[i, f] - origin[f]) ** 2
        total += weights[i] * norm if len(weights) else norm
    return total


@kernel
def decay(before: Float64s, after: Float64s, scale: float) -> Float32s:
    """The most that a margin can lose, for each cluster: its move plus the longest other move."""
    moves = np.empty(len(after))
    longest, second = 0.0, 0.0
    for j in range(len(after)):
        moves[j] = np.sqrt(squared_distance(before, j, after, j)) * scale
        longest, second = max(longest, moves[j]), max(second, min(longest, moves[j]))
    losses = np.empty(len(after), np.float32)
    for j, move in enumerate(moves):
        losses[j] = (move + (second if move == longest else longest)) * (1 + 2.0**-22)
    return losses


@kernel
def expire(labels: Ints, margins: Float32s, decay: Float32s) -> Ints:
    """Take each cluster's `decay` off its rows' margins; return the rows that have none left."""
    n, whole = len(labels), len(labels) // _WORD * _WORD
    for i in range(n):
        # The factor covers float32's rounding of the subtraction.
        margins[i] = margins[i] * np.float32(1 - 2.0**-22) - decay[np.uint32(labels[i])]
    stale, count = np.empty(n, np.int32), np.uint64(0)
    for first in range(0, whole, _WORD):
        bits = np.uint64(0)
        for lane in range(0, _WORD, LANES):
            bits |= not_above(load(margins, first + lane), splat(0.0)) << np.uint64(lane)
        while bits:
            stale[count] = first + lowest_bit(bits)
            count += np.uint64(1)
            bits &= bits - np.uint64(1)
    for i in range(whole, n):
        stale[count] = i
        count += np.uint64(not margins[i] > 0)
    return stale[:count]


@kernel
def relabel(
    rows: Ints,
    found: Ints,
    near: Float32s,
    far: Float32s,
    unit: float,
    labels: Ints,
    margins: Float32s,
) -> tuple[Ints, Ints]:
    """Store what was found for `rows`; return the rows that moved and their former labels."""
    moved, former = np.empty(len(rows), np.int32), np.empty(len(rows), np.int32)
    count = np.uint64(0)
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        margins[row] = (far[i] - near[i]) * np.float32(unit)
        if labels[row] != found[i]:
            moved[count], former[count], labels[row] = row, labels[row], found[i]
            count += np.uint64(1)
    return moved[:count], former[:count]


@kernel
def move_dense(
    X: Floats,
    weights: Float64s,
    origin: Float64s,
    rows: Ints,
    clusters: Ints,
    sign: float,
    rounder: tuple[float, float],
    weight_rounder: tuple[float, float],
    sums: Float64s,
) -> None:
    """Add (`sign` 1) or remove (−1) X[rows] in the sums of `clusters`, one for each."""
    d = X.shape[1]
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        weight = sign * weights[row] if len(weights) else sign
        for f in range(d):
            _add(sums, clusters[i], f, weight * (X[row, f] - origin[f]), rounder)
        _add(sums, clusters[i], d, weight, weight_rounder)


@kernel
def move_sparse(
    data: Floats,
    columns: Ints,
    row_starts: Ints,
    weights: Float64s,
    rows: Ints,
    clusters: Ints,
    sign: float,
    rounder: tuple[float, float],
    weight_rounder: tuple[float, float],
    sums: Float64s,
) -> None:
    """`move_dense` for CSR rows, whose origin is zero."""
    for i, row in enumerate(rows):
        weight = sign * weights[row] if len(weights) else sign
        for entry in range(row_starts[row], row_starts[row + 1]):
            _add(sums, clusters[i], columns[entry], weight * data[entry], rounder)
        _add(sums, clusters[i], sums.shape[2] - 1, weight, weight_rounder)
