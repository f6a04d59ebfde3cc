"""Each column's weighted mean, and its scatter Σ w(x − mean)². Some weight must be positive."""

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._types import Float64s, Floats, Ints


@kernel
def moments_dense(X: Floats, weights: Float64s) -> tuple[Float64s, Float64s]:
    """One read, about the heaviest row: nothing cancels, and a constant column gives exactly 0."""
    n, d = X.shape
    origin = X[np.argmax(weights)].astype(np.float64)
    sums, squares = np.zeros(d), np.zeros(d)
    for i in range(n):
        weight = weights[i]
        for f in range(d):
            offset = X[i, f] - origin[f]
            sums[f] += weight * offset
            squares[f] += weight * offset * offset
    shift = sums / weights.sum()
    return origin + shift, np.maximum(squares - shift * sums, 0.0)


@kernel
def moments_sparse(
    data: Floats, columns: Ints, row_starts: Ints, d: int, weights: Float64s
) -> tuple[Float64s, Float64s]:
    # `total` and `stored` add in the same order, so they are equal for a column with no zeros.
    total, stored, means, scatter = 0.0, np.zeros(d), np.zeros(d), np.zeros(d)
    for i, weight in enumerate(weights):
        total += weight
        for entry in range(row_starts[i], row_starts[i + 1]):
            stored[columns[entry]] += weight
            means[columns[entry]] += weight * data[entry]
    means /= total
    for i, weight in enumerate(weights):
        for entry in range(row_starts[i], row_starts[i + 1]):
            scatter[columns[entry]] += weight * (data[entry] - means[columns[entry]]) ** 2
    return means, scatter + (total - stored) * means * means
