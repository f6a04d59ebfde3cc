"""Samples in which it makes no difference how rows were ordered, repeated or weighted."""

from dataclasses import replace

import numpy as np

from daskweak._engine import Sample
from daskweak._kernels.matrices import dense, frozen, row_hashes, sums_by


def distinct(data: Sample) -> Sample:
    """Each row once, in float64, with the weight of all its copies. Another y makes another row.

    They are in order along a direction that no grid lines up with.
    """
    X = dense(data.X).astype(np.float64) + 0.0  # which makes −0 into 0
    hashes = row_hashes(X if data.y is None else np.column_stack([X, data.y]))
    _, first, copy_of = np.unique(hashes, return_index=True, return_inverse=True)
    direction = np.cos(np.arange(1, X.shape[1] + 1))
    order = np.argsort(np.einsum("ij,j->i", X[first] - X[0], direction), kind="stable")
    kept, weights = first[order], sums_by(copy_of, data.weights)[order]
    return replace(data[kept], X=frozen(X[kept]), weights=weights)
