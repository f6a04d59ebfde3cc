"""The parts of kernel ridge regression that aren't matrix products."""

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._types import Float64s, Floats, Ints

# Any row this far out has no similarity to anything, and its square still fits in float32.
_FARTHEST = 1e15


@summing_kernel
def lifted(X: Floats, origin: Float64s, factors: Float64s) -> Floats:
    """[z, ‖z‖², 1] for z = (x − origin) · factors, so that a distance is one dot product."""
    n, d = X.shape
    result = np.empty((n, d + 2), X.dtype)
    for i in range(n):
        norm = 0.0
        for f in range(d):
            z = min(max((X[i, f] - origin[f]) * factors[f], -_FARTHEST), _FARTHEST)
            result[i, f] = z
            norm += z * z
        result[i, d], result[i, d + 1] = norm, 1
    return result


@kernel
def without_groups(inverse: Float64s, duals: Float64s, groups: Ints, n_groups: int) -> Float64s:
    """(n_groups, m): the duals of the regression without each group's points.

    `inverse` is (K + λI)⁻¹, from which a point is removed by one step of Gaussian elimination.
    """
    result = np.empty((n_groups, len(duals)))
    for group in range(n_groups):
        own = np.flatnonzero(groups == group)
        rows, kept = inverse[own], duals.copy()
        for step, point in enumerate(own):
            pivot = rows[step] / rows[step, point]
            kept -= kept[point] * pivot
            for later in range(step + 1, len(own)):
                factor = rows[later, point]
                for j in range(len(pivot)):
                    rows[later, j] -= factor * pivot[j]
        for j in range(len(kept)):
            result[group, j] = kept[j]
    return result


@summing_kernel
def row_products(K: Floats, duals: Floats, chosen: Ints) -> Float64s:
    """K[i] · duals[chosen[i]] for each row."""
    result = np.empty(len(K))
    for i in range(len(K)):
        total, own = K.dtype.type(0), np.uint64(chosen[i])
        for j in range(K.shape[1]):
            total += K[i, j] * duals[own, j]
        result[i] = total
    return result
