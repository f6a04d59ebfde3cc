"""The value that most rows have in each column, and the weight of the rows that differ."""

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._types import Float64s, Floats, Ints


@kernel
def _vote(value: float, lead: float, cell: float, weight: float) -> tuple[float, float]:
    lead += weight if cell == value else -weight
    return value if lead >= 0 else cell, abs(lead)


@kernel
def vote_dense(X: Floats, weights: Float64s) -> tuple[Float64s, Float64s]:
    """Each column's leading value, and its lead."""
    values, leads = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for i, weight in enumerate(weights):
        for f in range(len(values)):
            values[f], leads[f] = _vote(values[f], leads[f], X[i, f], weight)
    return values, leads


@kernel
def vote_sparse(
    data: Floats, columns: Ints, row_starts: Ints, d: int, weights: Float64s
) -> tuple[Float64s, Float64s, Float64s]:
    """The vote among the stored cells, and the weight of the others."""
    values, leads, stored = np.zeros(d), np.zeros(d), np.zeros(d)
    for i, weight in enumerate(weights):
        for entry in range(row_starts[i], row_starts[i + 1]):
            f = columns[entry]
            values[f], leads[f] = _vote(values[f], leads[f], data[entry], weight)
            stored[f] += weight
    return values, leads, np.maximum(weights.sum() - stored, 0.0)


@kernel
def dissent_dense(X: Floats, weights: Float64s, values: Float64s) -> Float64s:
    sums = np.zeros(len(values))
    for i, weight in enumerate(weights):
        for f in range(len(values)):
            sums[f] += weight * (X[i, f] != values[f])
    return sums


@kernel
def dissent_sparse(
    data: Floats, columns: Ints, row_starts: Ints, weights: Float64s, values: Float64s
) -> Float64s:
    # `total` and `stored` add in the same order, so they are equal for a column with no zeros.
    total, stored, sums = 0.0, np.zeros(len(values)), np.zeros(len(values))
    for i, weight in enumerate(weights):
        total += weight
        for entry in range(row_starts[i], row_starts[i + 1]):
            f = columns[entry]
            stored[f] += weight
            sums[f] += weight * (data[entry] != values[f])
    return sums + (total - stored) * (values != 0)
