"""A division of a sample that k-means can't find: into long, slanted or very unequal clusters.

Small pieces are merged, each time the two whose union loses the least likelihood (Fraley, 1998).
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers.seeding import spread_centers
from daskweak._algorithms.mixtures.mixture import Components
from daskweak._engine import Sample
from daskweak._kernels.gaussians import group_moments
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

_PIECES_PER_CLUSTER, _LEAST_PIECES, _ROWS_PER_FEATURE = 4, 24, 6
_MOST_OPERATIONS = 2**25
# Of the pieces' mean variance, so that a thin piece may still join its neighbours.
_RIDGE = 0.05


def merged_division(data: Sample, k: int, rng: Generator) -> Ints | None:
    """Each row's cluster. None where there are too few rows for pieces, or too many pairs."""
    n, d = data.X.shape
    n_pieces = min(max(_PIECES_PER_CLUSTER * k, _LEAST_PIECES), n // (_ROWS_PER_FEATURE * (d + 1)))
    if not 2 <= k <= n_pieces / 2 or n_pieces**2 * (d + 4) ** 3 > _MOST_OPERATIONS:
        return None
    Z = _whitened(data)
    if Z.shape[1] == 0:
        return None
    centers = spread_centers(replace(data, X=Z), n_pieces, rng)
    used, labels = np.unique(Prototypes(centers, Z.dtype).labels(Z), return_inverse=True)
    if len(used) <= k:
        return None
    moments = group_moments(Z, data.weights, labels, centers[used], False)
    return _merge(Components.of(moments, centers[used]), k)[labels]


def _whitened(data: Sample) -> Float64s:
    """With the same spread every way, so that neither units nor slant matter."""
    X = data.X - np.average(data.X, axis=0, weights=data.weights)
    X = X[:, np.ptp(data.X, axis=0) > 0]
    X /= np.sqrt(np.average(X**2, axis=0, weights=data.weights))
    variances, axes = np.linalg.eigh((X.T * data.weights) @ X / data.weights.sum())
    kept = variances > 1e-9
    return np.ascontiguousarray(X @ (axes[:, kept] / np.sqrt(variances[kept])))


def _merge(pieces: Components, k: int) -> Ints:
    """The cluster of each piece."""
    masses, means, covariances = pieces
    m, d = means.shape
    ridge = _RIDGE * np.average(pieces.variances, weights=masses, axis=0).mean() + 1e-9
    squares = covariances + ridge * np.eye(d) + means[:, :, None] * means[:, None]
    sums = [masses.copy(), masses[:, None] * means, masses[:, None, None] * squares]
    own, owners, losses = _costs(*sums), np.arange(m), np.full((m, m), np.inf)

    def update(i: int, others: Ints) -> None:
        joint = _costs(*(each[i] + each[others] for each in sums))
        losses[i, others] = losses[others, i] = joint - own[i] - own[others]

    for i in range(1, m):
        update(i, np.arange(i))
    for _ in range(m - k):
        i, j = sorted(divmod(int(losses.argmin()), m))
        for each in sums:
            each[i] += each[j]
        own[i] += own[j] + losses[i, j]
        owners[owners == j], losses[j], losses[:, j] = i, np.inf, np.inf
        update(i, np.setdiff1d(owners, [i]))
    return np.unique(owners, return_inverse=True)[1]


def _costs(masses: Float64s, sums: Float64s, squares: Float64s) -> Float64s:
    """Minus the log-likelihood of groups as components of a mixture, up to a constant."""
    means = sums / masses[:, None]
    covariances = squares / masses[:, None, None] - means[:, :, None] * means[:, None]
    return masses * (np.linalg.slogdet(covariances)[1] / 2 - np.log(masses))
