"""The log loss of every label at once."""

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._kernels.losses import LOG, differentiate
from daskweak._types import Bools, Float64s, Floats


@summing_kernel
def standardized(X: Floats, origin: Float64s, factors: Float64s) -> tuple[Float64s, Float64s]:
    """(X − origin) · factors, and the squared length of each row of that."""
    Z, lengths = np.empty(X.shape), np.empty(len(X))
    for i in range(len(X)):
        length = 0.0
        for f in range(X.shape[1]):
            Z[i, f] = (X[i, f] - origin[f]) * factors[f]
            length += Z[i, f] * Z[i, f]
        lengths[i] = length
    return Z, lengths


@kernel
def log_losses(
    scores: Float64s, Y: Bools, weights: Float64s, costs: Float64s
) -> tuple[Float64s, Float64s, Float64s]:
    """Each label's loss (q,), and its slopes and curvatures at `scores` (q, n).

    Y is (n, q), and `costs` (q, 2) weigh the rows without and with a label.
    """
    q, n = scores.shape
    totals, slopes, curvatures = np.zeros(q), np.empty((q, n)), np.empty((q, n))
    y, own, no_table = np.empty(n, np.int32), np.empty(n), np.empty((0, 0))
    for label in range(q):
        for i in range(n):
            y[i] = Y[i, label]
            own[i] = weights[i] * costs[label, np.uint8(Y[i, label])]
        one = slice(label, label + 1)
        differentiate(LOG, no_table, scores[one], y, own, slopes[one], curvatures[one], totals[one])
    return totals, slopes, curvatures
