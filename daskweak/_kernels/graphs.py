"""Loops over one block of a sparse graph, and over its vectors (n, c)."""

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._kernels.vectors import broadcast, lanes, load, multiply_add, splat_like, store
from daskweak._types import Float64s, Ints

_ROWS_A_RUN = 64


@kernel
def laplacian_product(
    row_starts: Ints, columns: Ints, weights: Float64s, diagonal: Float64s, vectors: Float64s
) -> Float64s:
    """(diag(diagonal) − W) · vectors, and 0 where the diagonal is. Row i is vectors[i]."""
    n, width, step = len(diagonal), vectors.shape[1], lanes(vectors)
    product = np.empty((n, width))
    for i in range(n):
        first = np.uint64(row_starts[i])
        stop = np.uint64(row_starts[i + 1]) if diagonal[i] != 0 else first
        if width < step:
            for c in range(width):
                total = 0.0
                for entry in range(first, stop):
                    total += weights[entry] * vectors[np.uint32(columns[entry]), c]
                product[i, c] = diagonal[i] * vectors[i, c] - total
            continue
        # Two vectors of columns at a time stay in registers. The last ones overlap, rather than
        # run past the row.
        for c in range(0, width, 2 * step):
            low, high = min(c, width - step), min(c + step, width - step)
            lows = highs = splat_like(vectors, 0.0)
            for entry in range(first, stop):
                weight, row = splat_like(vectors, weights[entry]), columns[entry] * width
                lows = multiply_add(weight, load(vectors, row + low), lows)
                highs = multiply_add(weight, load(vectors, row + high), highs)
            own, row = broadcast(diagonal, i), i * width
            store(product, row + low, own * load(vectors, row + low) - lows)
            store(product, row + high, own * load(vectors, row + high) - highs)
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
    """residuals / diagonal, plus each row's aggregate's correction; 0 where the diagonal is."""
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
    # Rows are too short to vectorise, so the factors are repeated to span many of them.
    repeated = np.empty(_ROWS_A_RUN * len(factors))
    for i in range(len(repeated)):
        repeated[i] = factors[i % len(factors)]
    result = np.empty(first.shape)
    a, b, out = first.ravel(), second.ravel(), result.ravel()
    for start in range(0, len(out), len(repeated)):
        for i in range(min(len(repeated), len(out) - start)):
            at = np.uint64(start + i)
            out[at] = a[at] + repeated[i] * b[at]
    return result
