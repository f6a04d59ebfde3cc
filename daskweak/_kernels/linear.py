"""A linear classifier's loss and gradient, from one read of each row.

Rows count as z = ((x − origin) · factors, bias), and coefficients are (k, d + 1). Dense rows are
standardised in float64, a tile at a time, so float32 data far from the origin loses nothing. Rows
of weight 0 are not read at all.

Both gradients also fill `influence` with each row's share of the Hessian's trace.
"""

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._kernels.losses import differentiate
from daskweak._types import Float64s, Floats, Ints

# Rows a tile: enough for BLAS to reach its speed, few enough to stay in cache for two products.
_TILE = 128


@summing_kernel
def _next_tile(
    y: Ints, weights: Float64s, row: int, members: Ints, tile_y: Ints, tile_weights: Float64s
) -> tuple[int, int]:
    """Take rows of positive weight from `row` on. Returns their count, and where to go on."""
    count = 0
    while count < _TILE and row < len(y):
        members[count], tile_y[count], tile_weights[count] = row, y[row], weights[row]
        count += weights[row] > 0
        row += 1
    tile_weights[count:] = 0
    return count, row


@summing_kernel
def _note_influence(
    curvatures: Float64s, norms: Float64s, members: Ints, influence: Float64s
) -> None:
    for c in range(1, len(curvatures)):
        for i in range(_TILE):
            curvatures[0, i] += curvatures[c, i]
    for i in range(len(members)):
        influence[members[i]] = curvatures[0, i] * norms[i]


@summing_kernel
def gradient_dense(
    X: Floats,
    y: Ints,
    weights: Float64s,
    origin: Float64s,
    factors: Float64s,
    bias: float,
    loss: int,
    table: Float64s,
    coefficients: Float64s,
    influence: Float64s,
) -> tuple[Float64s, Float64s]:
    k, d = len(coefficients), X.shape[1]
    members, norms = np.empty(_TILE, np.int64), np.empty(_TILE)
    tile_y, tile_weights = np.zeros(_TILE, np.int32), np.empty(_TILE)
    scores, slopes, curvatures = np.empty((k, _TILE)), np.empty((k, _TILE)), np.empty((k, _TILE))
    Z, part, gradient = np.zeros((_TILE, d + 1)), np.empty((k, d + 1)), np.zeros((k, d + 1))
    Z[:, d] = bias
    totals, row = np.zeros(k), 0
    while row < len(y):
        count, row = _next_tile(y, weights, row, members, tile_y, tile_weights)
        for i in range(count):
            member, norm = np.uint64(members[i]), bias
            for f in range(d):
                z = (X[member, f] - origin[f]) * factors[f]
                Z[i, f] = z
                norm += z * z
            norms[i] = norm
        # BLAS has a much faster routine for a product with one vector.
        if k == 1:
            np.dot(Z, coefficients[0], scores[0])
        else:
            np.dot(coefficients, Z.T, scores)
        differentiate(loss, table, scores, tile_y, tile_weights, slopes, curvatures, totals)
        if k == 1:
            np.dot(slopes[0], Z, part[0])
        else:
            np.dot(slopes, Z, part)
        for c in range(k):
            for f in range(d + 1):
                gradient[c, f] += part[c, f]
        _note_influence(curvatures, norms, members[:count], influence)
    return totals, gradient


@summing_kernel
def gradient_sparse(
    data: Floats,
    columns: Ints,
    row_starts: Ints,
    y: Ints,
    weights: Float64s,
    origin: Float64s,
    factors: Float64s,
    bias: float,
    loss: int,
    table: Float64s,
    coefficients: Float64s,
    influence: Float64s,
) -> tuple[Float64s, Float64s]:
    """`gradient_dense` for CSR rows. Centring would fill them, so it moves into the intercept."""
    k, d = len(coefficients), len(origin)
    members, norms = np.empty(_TILE, np.int64), np.empty(_TILE)
    tile_y, tile_weights = np.zeros(_TILE, np.int32), np.empty(_TILE)
    scores, slopes, curvatures = np.zeros((k, _TILE)), np.empty((k, _TILE)), np.empty((k, _TILE))
    raw, at_zero, norm_at_zero = np.empty((d, k)), coefficients[:, d] * bias, bias
    for f in range(d):
        norm_at_zero += (origin[f] * factors[f]) ** 2
        for c in range(k):
            raw[f, c] = coefficients[c, f] * factors[f]
            at_zero[c] -= raw[f, c] * origin[f]

    sums, slope_sums, line = np.zeros((d, k)), np.zeros(k), np.empty(k)
    totals, row = np.zeros(k), 0
    while row < len(y):
        count, row = _next_tile(y, weights, row, members, tile_y, tile_weights)
        for i in range(count):
            member, norm = members[i], norm_at_zero
            for c in range(k):
                line[c] = at_zero[c]
            for entry in range(row_starts[member], row_starts[member + 1]):
                value, column = np.float64(data[entry]), np.uint64(columns[entry])
                norm += value * (value - 2 * origin[column]) * factors[column] ** 2
                for c in range(k):
                    line[c] += value * raw[column, c]
            for c in range(k):
                scores[c, i] = line[c]
            norms[i] = max(norm, 0.0)
        differentiate(loss, table, scores, tile_y, tile_weights, slopes, curvatures, totals)
        for i in range(count):
            member = members[i]
            for c in range(k):
                line[c] = slopes[c, i]
                slope_sums[c] += line[c]
            for entry in range(row_starts[member], row_starts[member + 1]):
                value, column = np.float64(data[entry]), np.uint64(columns[entry])
                for c in range(k):
                    sums[column, c] += value * line[c]
        _note_influence(curvatures, norms, members[:count], influence)

    gradient = np.empty((k, d + 1))
    for c in range(k):
        for f in range(d):
            gradient[c, f] = (sums[f, c] - origin[f] * slope_sums[c]) * factors[f]
        gradient[c, d] = bias * slope_sums[c]
    return totals, gradient


@kernel
def scaled_rows(Z: Float64s, weights: Float64s) -> Float64s:
    """The rows of positive weight, times its root: a factor of Σ w z zᵀ."""
    scaled, count = np.empty_like(Z), 0
    for i in range(len(Z)):
        if weights[i] > 0:
            root = np.sqrt(weights[i])
            for f in range(Z.shape[1]):
                scaled[count, f] = root * Z[i, f]
            count += 1
    return scaled[:count]
