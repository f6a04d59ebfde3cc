"""Reductions over consecutive runs of rows, such as bags. Run j is cuts[j] to cuts[j + 1]."""

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._types import Float64s, Ints


@kernel
def argmax(values: Float64s, cuts: Ints) -> Ints:
    """For each run, which is not empty, and each column of values (n, k): its first highest row."""
    rows = np.empty((len(cuts) - 1, values.shape[1]), np.int64)
    for run in range(len(rows)):
        for c in range(values.shape[1]):
            best = cuts[run]
            for i in range(best + 1, cuts[run + 1]):
                if values[i, c] > values[best, c]:
                    best = i
            rows[run, c] = best
    return rows
