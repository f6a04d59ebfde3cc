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
    Z: Float64s, cuts: Ints, shares: Float64s, means: Float64s, factors: Float64s
) -> Float64s:
    """(n_runs, 2, k, d): the sums of share · u and share · (u² − 1), for u = (z − mean) · factor."""
    result = np.zeros((len(cuts) - 1, 2, *means.shape))
    for run in range(len(result)):
        for i in range(cuts[run], cuts[run + 1]):
            for c in range(len(means)):
                share = shares[i, c]
                # The square root that follows still leaves a share this small below rounding.
                if share > 1e-32:
                    for f in range(Z.shape[1]):
                        u = (Z[i, f] - means[c, f]) * factors[c, f]
                        result[run, 0, c, f] += share * u
                        result[run, 1, c, f] += share * (u * u - 1)
    return result
