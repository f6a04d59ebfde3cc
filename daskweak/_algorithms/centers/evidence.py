"""A sample as evidence of clusters: without the lumps that repeats and rounding leave in it."""

import numpy as np
from numpy.random import Generator

from daskweak._engine import Sample
from daskweak._kernels.matrices import row_hashes, sums_by
from daskweak._types import Float64s, Ints

_MOST_COPIES = 64
# Fewer values than this in a column are more likely codes than a rounded measurement.
_LEAST_LEVELS = 5


def distinct(data: Sample) -> Sample:
    """The first of each set of equal rows, with the weight of them all."""
    _, firsts, sets = np.unique(row_hashes(data.X), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    rows = data[firsts[order]]
    return Sample(rows.numbers, rows.X, None, sums_by(sets, data.weights)[order])


def smoothed(data: Sample, rng: Generator) -> tuple[Sample, Ints]:
    """Distinct dense rows as float64, fit to be counted, and the position that each came from.

    A row that outweighs the others m times becomes √m rows: more than an outlier, but no mode
    within a cluster. Rounded values are spread over their steps, and then keep all their weight.
    """
    copies = np.sqrt(data.weights / np.median(data.weights)).round().clip(1, _MOST_COPIES)
    origins = np.repeat(np.arange(len(data)), copies.astype(int))
    X, weights = np.asarray(data.X[origins], np.float64), data.weights / copies
    if (steps := _rounding_steps(X)).any():
        X += steps * rng.uniform(-0.5, 0.5, X.shape)
    else:
        weights /= copies
    return Sample(data.numbers[origins], X, None, weights[origins] / weights.max()), origins


def _rounding_steps(X: Float64s) -> Float64s:
    """The spacing of each column whose values lie evenly, else 0."""
    steps, n_levels = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for j, column in enumerate(X.T):
        gaps = np.diff(np.unique(column))
        n_levels[j] = len(gaps) + 1
        if len(gaps) and np.median(gaps) < 1.4 * gaps.min():
            steps[j] = gaps.min()
    mostly_rounded = 2 * np.count_nonzero(steps) > np.count_nonzero(n_levels > 1)
    return steps if mostly_rounded else steps * (n_levels >= _LEAST_LEVELS)
