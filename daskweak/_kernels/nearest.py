"""The nearest prototype of each row, and how far the runner-up is."""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.tile import (
    GROUP,
    UNDERFLOW,
    fill,
    new_tile,
    rounding_error,
    score,
    squared_distance,
)
from daskweak._kernels.vectors import LANES, Vector, load, splat, store, where_less
from daskweak._types import Float32s, Float64s, Floats, Ints

_SLAB = 512


@inlined
def _rank(
    scores: Vector, index: int, best: Vector, second: Vector, label: Vector
) -> tuple[Vector, Vector, Vector]:
    loser = where_less(best, scores, scores, best)
    return (
        where_less(scores, best, scores, best),
        where_less(loser, second, loser, second),
        where_less(scores, best, splat(index), label),
    )


@inlined
def _rank_one(
    value: float, j: int, best: float, second: float, label: int
) -> tuple[float, float, int]:
    if value < best:
        return value, best, j
    return best, min(value, second), label


@kernel
def nearest_dense(
    X: Floats,
    rows: Ints,
    prototypes: Float64s,
    table: Float32s,
    origin: Floats,
    scale: float,
    labels: Ints,
    near: Float32s,
    far: Float32s,
) -> None:
    """For each of X[rows], the nearest of `prototypes`, packed in `table`; ties go to the lowest.

    `near` is at least the distance to it and `far` at most the distance to any other, both
    multiplied by `scale`.
    """
    d = X.shape[1]
    tile, starts, error = new_tile(d), np.empty(LANES, np.int64), rounding_error(d)
    ranked = np.empty((3, _SLAB), np.float32)
    for low in range(0, len(rows), _SLAB):
        count = min(_SLAB, len(rows) - low)
        for first in range(0, count, LANES):
            fill(tile, starts, X, rows, low + first, origin, scale)
            best, second, label = splat(np.inf), splat(np.inf), splat(0.0)
            for group in range(len(table)):
                s0, s1, s2, s3 = score(tile, table, group, d)
                best, second, label = _rank(s0, group * GROUP, best, second, label)
                best, second, label = _rank(s1, group * GROUP + 1, best, second, label)
                best, second, label = _rank(s2, group * GROUP + 2, best, second, label)
                best, second, label = _rank(s3, group * GROUP + 3, best, second, label)
            norm = load(tile, d * LANES)
            slack = norm * splat(error) + splat(UNDERFLOW)
            store(ranked, first, (best + norm) * splat(1 + error) + slack)
            store(ranked, _SLAB + first, (second + norm) * splat(1 - error) - slack)
            store(ranked, 2 * _SLAB + first, label)
        # An unsigned index spares numba's test for negative ones, which lets this loop vectorise.
        for i in range(count):
            at = np.uint64(low + i)
            near[at] = np.sqrt(abs(ranked[0, i]))
            far[at] = np.sqrt(abs(max(ranked[1, i], np.float32(0))))
            labels[at] = np.int32(ranked[2, i])

    for i in range(len(rows)):
        if not near[i] < far[i]:
            least, runner_up, winner = np.inf, np.inf, 0
            for j in range(len(prototypes)):
                distance = squared_distance(X, rows[i], prototypes, j)
                least, runner_up, winner = _rank_one(distance, j, least, runner_up, winner)
            labels[i] = winner
            near[i] = np.sqrt(least) * scale * (1 + error)
            far[i] = np.sqrt(runner_up) * scale * (1 - error)


@kernel
def nearest_sparse(
    data: Floats,
    columns: Ints,
    row_starts: Ints,
    rows: Ints,
    transposed: Float64s,
    norms: Float64s,
    scale: float,
    labels: Ints,
    near: Float32s,
    far: Float32s,
) -> None:
    """`nearest_dense` for CSR rows, given the prototypes `transposed` (d, k) and their ‖c‖²."""
    k = len(norms)
    products = np.empty(k)
    for i, row in enumerate(rows):
        for j in range(k):
            products[j] = 0.0
        norm = 0.0
        for entry in range(row_starts[row], row_starts[row + 1]):
            value, column = np.float64(data[entry]), np.uint64(columns[entry])
            norm += value * value
            for j in range(k):
                products[j] += value * transposed[column, j]
        least, runner_up, winner = np.inf, np.inf, 0
        for j in range(k):
            distance = norms[j] - 2 * products[j]
            least, runner_up, winner = _rank_one(distance, j, least, runner_up, winner)
        labels[i] = winner
        slack = 1e-14 * norm
        near[i] = np.sqrt(max(least + norm, 0.0) + slack) * scale * (1 + 1e-6)
        far[i] = np.sqrt(max(runner_up + norm - slack, 0.0)) * scale * (1 - 1e-6)


@kernel
def errors_dense(X: Floats, prototypes: Float64s, labels: Ints) -> Float64s:
    """Each row's squared distance to prototypes[labels]."""
    errors = np.empty(len(X))
    for i in range(len(X)):
        errors[i] = squared_distance(X, i, prototypes, labels[i])
    return errors


@kernel
def errors_sparse(
    data: Floats,
    columns: Ints,
    row_starts: Ints,
    prototypes: Float64s,
    norms: Float64s,
    labels: Ints,
) -> Float64s:
    """`errors_dense` for CSR rows."""
    errors = np.empty(len(labels))
    for i, label in enumerate(labels):
        total = norms[label]
        for entry in range(row_starts[i], row_starts[i + 1]):
            value = np.float64(data[entry])
            total += value * (value - 2 * prototypes[label, columns[entry]])
        errors[i] = max(total, 0.0)
    return errors
