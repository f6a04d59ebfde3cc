"""A sample as evidence of clusters: without the lumps that repeats and rounding leave in it."""

import numpy as np
from numpy.random import Generator

from daskweak._engine import Sample
from daskweak._kernels.matrices import row_hashes, sums_by
from daskweak._types import Float64s, Ints

_MOST_COPIES = 64
# Fewer values than this in a column are more likely codes than a rounded measurement.
_LEAST_LEVELS = 5
# Codes at most this many of the widest measurement's deviations apart make no valley. They are
# blurred by this share of their step: spread just over it, one-hot rows would meet only at corners.
_NEAR_CODES, _BLUR = 1.5, 0.5
# More flags than this are a measurement together, and the blur would drown it.
_MANY_FLAGS = 8
# With this many rows for each value, a column is rounded even if its steps differ, as after a log.
_ROWS_PER_LEVEL = 10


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
    if not _spread_out(X, rng):
        weights /= copies
    return Sample(data.numbers[origins], X, None, weights[origins] / weights.max()), origins


def _spread_out(X: Float64s, rng: Generator) -> bool:
    """Move the values of rounded and coded columns off their grid, and say if there are any."""
    levels = [np.unique(column) for column in X.T]
    n_levels = np.array([len(values) for values in levels])
    steps, is_spread = _rounding_steps(levels, n_levels), False
    near = _NEAR_CODES * X[:, n_levels >= _LEAST_LEVELS].std(axis=0).max(initial=0)
    flags = _free_flags(X, n_levels)
    for j, values in enumerate(levels):
        gaps = np.diff(values)
        if len(flags) > _MANY_FLAGS and j in flags and gaps[0] <= near:
            steps[j] = gaps[0]
        elif 1 < len(values) < _LEAST_LEVELS and gaps.max() <= near:
            X[:, j] += rng.normal(0, _BLUR * gaps.max(), len(X))
            steps[j], is_spread = 0, True
        elif steps[j] == 0 and _LEAST_LEVELS <= len(values) < len(X) / _ROWS_PER_LEVEL:
            X[:, j] += rng.uniform(*_cells(gaps)[:, np.searchsorted(values, X[:, j])])
            is_spread = True
    if steps.any():
        X += steps * rng.uniform(-0.5, 0.5, X.shape)
    return is_spread or bool(steps.any())


def _free_flags(X: Float64s, n_levels: Ints) -> Ints:
    """The columns of two values that exclude no other, as those of one category do."""
    columns = np.flatnonzero(n_levels == 2)
    is_set = (X[:, columns] > X[:, columns].min(axis=0)).astype(np.float32)
    return columns[(is_set.T @ is_set).all(axis=0)]


def _cells(gaps: Float64s) -> Float64s:
    """How far each value reaches down and up: halfway to its neighbours, but not into a valley."""
    below, above = np.append(gaps[0], gaps), np.append(gaps, gaps[-1])
    return np.array([-np.minimum(below, 2 * above), np.minimum(above, 2 * below)]) / 2


def _rounding_steps(levels: list[Float64s], n_levels: Ints) -> Float64s:
    """The spacing of each column whose values lie evenly, else 0."""
    steps = np.zeros(len(levels))
    for j, gaps in enumerate(map(np.diff, levels)):
        if len(gaps) and np.median(gaps) < 1.4 * gaps.min():
            steps[j] = gaps.min()
    mostly_rounded = 2 * np.count_nonzero(steps) > np.count_nonzero(n_levels > 1)
    return steps if mostly_rounded else steps * (n_levels >= _LEAST_LEVELS)
