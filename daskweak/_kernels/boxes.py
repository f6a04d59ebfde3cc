"""The volumes of growing sets of rows, and the boxes that a tree of cuts makes."""

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._types import Bools, Float64s, Floats, Ints

# So many squared widths can be multiplied without underflow, which saves most logarithms.
_RUN = 32


@summing_kernel
def log_volumes(
    Z: Float64s, floors: Float64s, slots: Ints, weights: Float64s, order: Ints
) -> Float64s:
    """The log volume of the rows order[:1], order[:2], and so on, up to a constant.

    Its side along a numeric column of Z is √(variance + floor). Along a categorical column, whose
    codes `slots` holds as places in one table, it is the effective number of categories, 1 / Σp².
    """
    d, n_categorical = Z.shape[1], slots.shape[1]
    sums, squares, volumes = np.zeros(d), np.zeros(d), np.empty(len(order))
    counts, purities = np.zeros(slots.max() + 1 if n_categorical else 0), np.zeros(n_categorical)
    total = 0.0
    for i, row in enumerate(order):
        weight, z, volume = weights[row], Z[row], 0.0
        total += weight
        inverse = 1 / total
        for low in range(0, d, _RUN):
            product = 1.0
            for f in range(np.uint64(low), np.uint64(min(low + _RUN, d))):
                sums[f] += weight * z[f]
                squares[f] += weight * z[f] * z[f]
                product *= squares[f] * inverse - (sums[f] * inverse) ** 2 + floors[f]
            volume += np.log(product) / 2
        for low in range(0, n_categorical, _RUN):
            product = 1.0
            for f in range(low, min(low + _RUN, n_categorical)):
                slot = np.uint64(slots[row, f])
                purities[f] += weight * (2 * counts[slot] + weight)
                counts[slot] += weight
                product *= purities[f] * inverse * inverse
            volume -= np.log(product)
        volumes[i] = volume
    return volumes


@kernel
def descend(
    X: Floats, columns: Ints, thresholds: Float64s, starts: Ints, goes_right: Bools, children: Ints
) -> Ints:
    """The leaf of each row. A child c < 0 is the leaf ~c.

    A cut with starts ≥ 0 is categorical, and goes_right[start + 1 + code] says where a row goes.
    """
    leaves = np.zeros(len(X), np.int32)
    for i in range(len(X) if len(columns) else 0):
        node = 0
        while node >= 0:
            value, start = X[i, columns[node]], starts[node]
            right = value > thresholds[node] if start < 0 else goes_right[start + 1 + int(value)]
            node = children[node, int(right)]
        leaves[i] = ~node
    return leaves


@kernel
def extents(X: Floats, leaves: Ints, k: int) -> tuple[Float64s, Float64s]:
    """The least and the greatest value of each column in each leaf, (k, d)."""
    lower, upper = np.full((k, X.shape[1]), np.inf), np.full((k, X.shape[1]), -np.inf)
    for i in range(len(X)):
        row, least, greatest = X[i], lower[leaves[i]], upper[leaves[i]]
        for f in range(len(row)):
            least[f], greatest[f] = min(least[f], row[f]), max(greatest[f], row[f])
    return lower, upper
