"""Loops that look at each value or row number once."""

import numpy as np

from daskweak._kernels.compile import inlined, kernel, summing_kernel
from daskweak._types import Float64s, Floats, Ints, Values

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@summing_kernel
def all_finite(values: Floats) -> bool:
    total = values.dtype.type(0)
    for i in range(len(values)):
        total += values[i] * values.dtype.type(0)  # NaN for NaN and inf, else 0
    return bool(total == 0)


@inlined
def _mix(z: np.uint64) -> np.uint64:
    """SplitMix64's scrambling of 64 bits."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def row_uniforms(seed: int, first_row: int, n_rows: int) -> Float64s:
    """A number in (0, 1] for each row, from the seed and the row's number alone."""
    uniforms = np.empty(n_rows)
    stream = np.uint64(seed) * np.uint64(0xD1342543DE82EF95)
    for i in range(n_rows):
        bits = _mix(stream + np.uint64(first_row + i + 1) * _GOLDEN)
        uniforms[i] = (np.int64(bits >> np.uint64(11)) + 1) * 2.0**-53
    return uniforms


@kernel
def hash_rows(values: Floats, columns: Ints, row_starts: Ints) -> Values:
    """A 64-bit hash of each CSR row; of dense rows if `columns` is empty. Zeros don't count."""
    hashes = np.zeros(len(row_starts) - 1, np.uint64)
    for i in range(len(hashes)):
        for at in range(row_starts[i], row_starts[i + 1]):
            column = columns[at] if len(columns) else at - row_starts[i]
            bits = np.float64(values[at]).view(np.uint64)
            if values[at] != 0:
                hashes[i] += _mix(bits + np.uint64(column + 1) * _GOLDEN)
    return hashes
