"""Whether two groups of rows are two clusters: is there a valley of density between them?

The rows are projected onto the line through the groups' centres, and those in the gap are counted
against those near each centre. Nothing is assumed of a cluster but that it has one mode, so long,
flat and heavy-tailed ones stay whole.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from daskweak._engine import Sample
from daskweak._kernels.matrices import squared_norms
from daskweak._types import Float64s, Ints

# The gaps that are tried begin this many widths from each centre.
_MARGINS = np.array([1.0, 1.5, 2.0, 3.0])
# For a Gaussian: the mean, and one standard deviation to each side.
_QUANTILES = np.array([0.16, 0.5, 0.84])
# A few rows can lie close by chance, so no width is less than this share of the other group's.
_LEAST_WIDTH = 0.25
# Rows beyond this many typical distances from a centre pull it less and less.
_REACH = 3.0
_LEAST_ROWS = 3


def _quantiles(values: Float64s, weights: Float64s, shares: Float64s | float) -> Float64s:
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    middles = cumulative - weights[order] / 2
    return np.asarray(np.interp(shares * cumulative[-1], middles, values[order]))


@dataclass(frozen=True, eq=False)
class Group:
    """Some rows of a sample, about a centre that outliers hardly move."""

    data: Sample
    members: Ints
    center: Float64s
    radius: float  # the median distance from the centre
    pulls: Float64s  # each member's share in the centre
    parts: tuple[Group, ...]  # the two that it was merged from, if any

    @staticmethod
    def of(data: Sample, members: Ints, parts: tuple[Group, ...] = ()) -> Group:
        X, weights = data.X[members], data.weights[members]
        damped = weights
        for _ in range(2):
            squares = squared_norms(X - damped @ X / damped.sum())
            typical = float(_quantiles(squares, weights, 0.5))
            if not squares.max() > _REACH**2 * typical > 0:
                break
            damped = weights / np.maximum(squares / (_REACH**2 * typical), 1)
        pulls = damped / damped.sum()
        return Group(data, members, pulls @ X, np.sqrt(typical), pulls, parts)

    @property
    def weights(self) -> Float64s:
        return self.data.weights[self.members]

    @property
    def offsets(self) -> Float64s:
        return np.asarray(self.data.X[self.members] - self.center)

    def towards(self, other: Group) -> Float64s:
        """Each row's progress to the other centre, by a line that the row had no part in.

        In many dimensions, a line through a row's own mean would set any two groups apart.
        """
        offsets, line = self.offsets, other.center - self.center
        share = self.pulls / np.maximum(1 - self.pulls, 1e-9)
        progress = offsets @ line + share * squared_norms(offsets)
        return np.asarray(progress / (line @ line))


def significance(first: Group, second: Group, depth: float) -> float:
    """By how many standard errors the gap's density is below `depth` times both peaks', or 0."""
    is_tiny = min(len(first.members), len(second.members)) < _LEAST_ROWS
    if is_tiny or np.array_equal(first.center, second.center):
        return 0.0
    sides = (first.towards(second), first.weights), (1 - second.towards(first), second.weights)
    lows, modes, highs = np.transpose([_quantiles(*side, _QUANTILES) for side in sides])
    widths = (highs - lows) / 2
    widths = np.maximum(widths, max(_LEAST_WIDTH * widths.max(), 1e-6))
    starts, ends = modes[0] + _MARGINS * widths[0], modes[1] - _MARGINS * widths[1]
    starts, ends = starts[starts < ends, None], ends[starts < ends, None]
    if len(starts) == 0:
        return 0.0

    places, weights = np.hstack(sides)
    in_peaks = np.abs(places - modes[:, None]) <= widths[:, None]
    in_gaps = (starts < places) & (places < ends)
    # Weights are turned into the number of equal rows that would be as informative.
    masses = in_peaks @ weights
    if not masses.all():
        return 0.0
    units = in_peaks @ weights**2 / masses
    peaks, gaps = masses / units, (in_gaps @ weights)[:, None] / units
    lengths = depth * (ends - starts)
    # One row of each peak went into placing it.
    scores = _shortfall(gaps, np.maximum(peaks - 1, 1e-9), lengths / (lengths + 2 * widths))
    return float(scores.min(axis=1).max())


def _shortfall(hits: Float64s, misses: Float64s, chance: Float64s) -> Float64s:
    """By how many standard errors there are too few hits: the root of a binomial deviance."""
    trials = hits + misses
    deviance = xlogy(hits, hits / (trials * chance)) + xlogy(
        misses, misses / (trials * (1 - chance))
    )
    return np.asarray(np.sqrt(2 * np.abs(deviance)) * (hits < trials * chance))
