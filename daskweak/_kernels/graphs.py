"""Loops over one block of a sparse graph, and over its vectors (n, c)."""

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._types import Float64s, Ints


@kernel
def laplacian_product(
    row_starts: Ints, columns: Ints, weights: Float64s, diagonal: Float64s, vectors: Float64s
) -> Float64s:
    """(diag(diagonal) − W) · vectors, and 0 where the diagonal is. Row i is vectors[i]."""
    n, width = len(diagonal), vectors.shape[1]
    product = np.zeros((n, width))
    for i in range(n):
        if diagonal[i] == 0:
            continue
        for c in range(width):
            product[i, c] = diagonal[i] * vectors[i, c]
        entry, stop = np.uint64(row_starts[i]), np.uint64(row_starts[i + 1])
        # Four edges at a time: their loads overlap, and the row is stored a quarter as often.
        while entry + np.uint64(4) <= stop:
            w, j = weights[entry : entry + np.uint64(4)], columns[entry : entry + np.uint64(4)]
            w0, w1, w2, w3 = w[0], w[1], w[2], w[3]
            j0, j1, j2, j3 = np.uint32(j[0]), np.uint32(j[1]), np.uint32(j[2]), np.uint32(j[3])
            for c in range(width):
                product[i, c] -= (w0 * vectors[j0, c] + w1 * vectors[j1, c]) + (
                    w2 * vectors[j2, c] + w3 * vectors[j3, c]
                )
            entry += np.uint64(4)
        for last in range(entry, stop):
            weight, column = weights[last], np.uint32(columns[last])
            for c in range(width):
                product[i, c] -= weight * vectors[column, c]
    return product


@kernel
def restrict(aggregates: Ints, n_aggregates: int, vectors: Float64s) -> Float64s:
    """The sum of `vectors` over each aggregate."""
    sums = np.zeros((n_aggregates, vectors.shape[1]))
    for i in range(len(aggregates)):
        aggregate = np.uint32(aggregates[i])
        for c in range(vectors.shape[1]):
            sums[aggregate, c] += vectors[i, c]
    return sums


@kernel
def precondition(
    diagonal: Float64s, aggregates: Ints, correction: Float64s, residuals: Float64s
) -> Float64s:
    """residuals / diagonal, plus the correction of each row's aggregate; 0 where the diagonal is."""
    result = np.zeros(residuals.shape)
    for i in range(len(diagonal)):
        if diagonal[i] != 0:
            inverse, aggregate = 1 / diagonal[i], np.uint32(aggregates[i])
            for c in range(residuals.shape[1]):
                result[i, c] = residuals[i, c] * inverse + correction[aggregate, c]
    return result


@kernel
def combine(first: Float64s, factors: Float64s, second: Float64s) -> Float64s:
    """first + factors * second, with a factor for each column."""
    result = np.empty(first.shape)
    for i in range(len(first)):
        for c in range(len(factors)):
            result[i, c] = first[i, c] + factors[c] * second[i, c]
    return result
