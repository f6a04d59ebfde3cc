"""Reductions over consecutive runs of rows, such as bags. Run j is cuts[j] to cuts[j + 1]."""

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._types import Float64s, Ints, Values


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


@kernel
def sums(values: Values, cuts: Ints) -> Float64s:
    """For each run, the sum of its rows of values (n, k)."""
    result = np.zeros((len(cuts) - 1, values.shape[1]))
    for run in range(len(result)):
        total = result[run]
        for i in range(cuts[run], cuts[run + 1]):
            row = values[i]
            for c in range(len(total)):
                total[c] += row[c]
    return result


@kernel
def maxima(values: Values, cuts: Ints) -> Values:
    """For each run, which is not empty, the highest of each column of values (n, k)."""
    result = values[cuts[:-1]]
    for run in range(len(result)):
        best = result[run]
        for i in range(cuts[run] + 1, cuts[run + 1]):
            row = values[i]
            for c in range(len(best)):
                best[c] = row[c] if row[c] > best[c] else best[c]
    return result


@kernel
def minima(values: Values, cuts: Ints) -> Values:
    """For each run, which is not empty, the lowest of each column of values (n, k)."""
    result = values[cuts[:-1]]
    for run in range(len(result)):
        best = result[run]
        for i in range(cuts[run] + 1, cuts[run + 1]):
            row = values[i]
            for c in range(len(best)):
                best[c] = row[c] if row[c] < best[c] else best[c]
    return result
