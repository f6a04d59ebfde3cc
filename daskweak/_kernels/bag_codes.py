"""What embeddings take from each run of instances. Run j is cuts[j] to cuts[j + 1]."""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._types import Float64s, Floats, Ints


@inlined
def _precedes(X: Floats, i: int, j: int) -> bool:
    for f in range(X.shape[1]):
        if X[i, f] != X[j, f]:
            return bool(X[i, f] < X[j, f])
    return False


@kernel
def first_rows(X: Floats, cuts: Ints, k: int) -> Floats:
    """(n_runs, k, d): the first k rows of each run in lexicographic order, then infinity."""
    result, order = (
        np.full((len(cuts) - 1, k, X.shape[1]), np.inf, X.dtype),
        np.empty(k + 1, np.int64),
    )
    for run in range(len(result)):
        count = 0
        for i in range(cuts[run], cuts[run + 1]):
            at = count
            while at > 0 and _precedes(X, i, order[at - 1]):
                order[at] = order[at - 1]
                at -= 1
            order[at], count = i, min(count + 1, k)
        for at in range(count):
            for f in range(X.shape[1]):
                result[run, at, f] = X[order[at], f]
    return result


@kernel
def residuals(Z: Float64s, cuts: Ints, labels: Ints, centers: Float64s) -> Float64s:
    """(n_runs, k, d): the sums of z − centre over the rows with each label."""
    result = np.zeros((len(cuts) - 1, *centers.shape))
    for run in range(len(result)):
        for i in range(cuts[run], cuts[run + 1]):
            c = np.uint64(labels[i])
            for f in range(Z.shape[1]):
                result[run, c, f] += Z[i, f] - centers[c, f]
    return result


@kernel
def gradients(
    Z: Float64s, cuts: Ints, shares: Floats, weights: Float64s, means: Float64s, factors: Float64s
) -> Float64s:
    """(n_runs, k, 2d + 1): for each Gaussian Σ share · u, Σ share · (u² − 1) and Σ share − weight.

    u is (z − mean) · factor.
    """
    k, d = means.shape
    result = np.zeros((len(cuts) - 1, k, 2 * d + 1))
    for run in range(len(result)):
        for c in range(k):
            of_means, of_spreads, mass = result[run, c, :d], result[run, c, d : 2 * d], 0.0
            for i in range(cuts[run], cuts[run + 1]):
                row, share = np.uint64(i), shares[i, c]
                mass += share - weights[c]
                # The square root that follows still leaves a share this small below rounding.
                if share > 1e-32:
                    for f in range(d):
                        u = (Z[row, f] - means[c, f]) * factors[c, f]
                        of_means[f] += share * u
                        of_spreads[f] += share * (u * u - 1)
            result[run, c, 2 * d] = mass
    return result
