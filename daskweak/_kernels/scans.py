"""Loops that look at each value or row number once."""

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._types import Float64s, Floats


@summing_kernel
def all_finite(values: Floats) -> bool:
    total = values.dtype.type(0)
    for i in range(len(values)):
        total += values[i] * values.dtype.type(0)  # NaN for NaN and inf, else 0
    return bool(total == 0)


@kernel
def row_uniforms(seed: int, first_row: int, n_rows: int) -> Float64s:
    """A number in (0, 1] for each row, from the seed and the row's number alone (SplitMix64)."""
    uniforms = np.empty(n_rows)
    stream = np.uint64(seed) * np.uint64(0xD1342543DE82EF95)
    for i in range(n_rows):
        z = stream + np.uint64(first_row + i + 1) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        uniforms[i] = (np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(11)) + 1) * 2.0**-53
    return uniforms


@kernel
def row_dots(X: Floats, vector: Float64s) -> Float64s:
    """X @ vector, in an order that gives equal rows equal results, which BLAS doesn't promise."""
    dots = np.zeros(len(X))
    for i in range(len(X)):
        for f in range(X.shape[1]):
            dots[i] += X[i, f] * vector[f]
    return dots
