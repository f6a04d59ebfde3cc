"""The bounded set of weighted points that a tree is built on: all rows, or a summary of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from math import isqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers import seeding
from daskweak._algorithms.distances import Metric
from daskweak._algorithms.trees.search import Finder
from daskweak._data.records import stored
from daskweak._engine import Block, Rows, Sample, stack
from daskweak._kernels.gaps import MISMATCHES
from daskweak._kernels.graphs import restrict
from daskweak._kernels.matrices import dense, first_copies, squared_norms, sums_by
from daskweak._types import Float64s, Floats, Ints, Matrix

# Differences of single values: on the worst data, under a minute of one core.
_WORK = 2 * 10**11
_MOST_POINTS, _MOST_VALUES = 2**20, 2**23
_SAMPLE_SIZES = 2**12, 2**17
_ROWS_PER_MICRO_CLUSTER = 4
# Rows far from so many rough centres are favoured, which keeps small distant clusters in a sample.
_ROUGH_CENTERS = 32
_TILE_SPEEDUP = 8


def _points_seen(metric: Metric, n_features: int) -> int:
    """About how many a k-d tree compares a query with, where points fill all their dimensions."""
    # A box bounds a count of mismatches far less tightly than a length.
    return int(64 * (16 if metric.terms == MISMATCHES else 2) ** n_features)


def quadratic_limit(n_features: int) -> int:
    """The most rows of which every pair can be compared."""
    return min(isqrt(_WORK // n_features), _MOST_VALUES // n_features)


def spanning_limit(metric: Metric, n_features: int) -> int:
    """The most rows of which a minimum spanning tree is affordable."""
    by_tree = _WORK // (n_features * _points_seen(metric, n_features))
    most = max(by_tree, quadratic_limit(n_features))
    return min(most, _MOST_POINTS, _MOST_VALUES // n_features)


def sample_limit(metric: Metric, rows: Rows) -> int:
    """The size of a sample in which every row can afford to look up its nearest."""
    (least, most), d = _SAMPLE_SIZES, rows.n_features
    affordable = _TILE_SPEEDUP * _WORK // (rows.n_rows * d)
    size = most if affordable >= _TILE_SPEEDUP * _points_seen(metric, d) else affordable
    return min(max(size, least), most, spanning_limit(metric, d))


@stored("tree-landmarks")
@dataclass(frozen=True)
class Landmarks:
    metric: Metric
    points: Floats  # coordinates

    @cached_property
    def locate(self) -> Callable[[Floats], Ints]:
        """The function from coordinates to the nearest landmark."""
        m, d = self.points.shape
        if m > _points_seen(self.metric, d) * (_TILE_SPEEDUP if self.metric.is_euclidean else 1):
            return Finder(self.metric.terms, self.points)
        return partial(self.metric.labels, points=self.points)

    def lookup(self, values: Ints) -> Callable[[Matrix], Ints]:
        """The function from a block of rows to the values of their nearest landmarks."""
        return partial(_look_up, self.metric, self.locate, values)


def _look_up(metric: Metric, locate: Callable[[Floats], Ints], values: Ints, X: Matrix) -> Ints:
    return values[locate(metric(X))]


class Summary(NamedTuple):
    """A row belongs to its nearest landmark. For each of those:"""

    landmarks: Landmarks
    centers: Floats  # the mean of its rows, or else itself
    sizes: Float64s  # how many they are
    spreads: Float64s  # their mean gap to that mean, or else 0

    @staticmethod
    def of_points(metric: Metric, points: Floats, sizes: Float64s) -> Summary:
        return Summary(Landmarks(metric, points), points, sizes, np.zeros(len(sizes)))


def all_rows(rows: Rows, metric: Metric) -> Summary:
    """One pass."""
    points = np.array(stack(*rows.field("X").gather()))  # a model must not share the user's array
    return Summary.of_points(metric, points, np.ones(rows.n_rows))


def _drawn(rows: Rows, size: int, rng: Generator) -> Sample:
    return seeding.weighted_sample(rows, min(_ROUGH_CENTERS, size), size, rng)


def sampled(rows: Rows, metric: Metric, size: int, rng: Generator) -> Summary:
    """Two passes: real rows, with estimates of how many each stands for."""
    drawn = _drawn(rows, size, rng)
    return Summary.of_points(metric, dense(drawn.X), drawn.weights)


def micro_clusters(rows: Rows, metric: Metric, size: int, rng: Generator) -> Summary:
    """Three passes: small k-means clusters, or where means make no sense the cells of a sample."""
    if metric.is_euclidean:
        drawn = _drawn(rows, _ROWS_PER_MICRO_CLUSTER * size, rng)
        points = seeding.spread_centers(drawn, size, rng).astype(rows.dtype)
    else:
        points = dense(_drawn(rows, size, rng).X)
    points = points[first_copies(points)]
    sizes, offsets, scatter = rows.reduce(_cell_sums, Landmarks(metric, points).locate, points)
    points, sizes, offsets, scatter = (a[sizes > 0] for a in (points, sizes, offsets, scatter))
    if not metric.is_euclidean:
        return Summary.of_points(metric, points, sizes)
    shifts = offsets / sizes[:, None]
    spreads = np.maximum(scatter / sizes - squared_norms(shifts), 0)
    return Summary(Landmarks(metric, points), points + shifts, sizes, spreads)


def _cell_sums(
    block: Block, locate: Callable[[Floats], Ints], points: Floats
) -> tuple[Float64s, Float64s, Float64s]:
    X, m = dense(block.X), len(points)
    cells = locate(X)
    offsets = points.astype(np.float64)[cells]
    np.subtract(X, offsets, out=offsets)
    sizes = np.bincount(cells, minlength=m).astype(np.float64)
    return sizes, restrict(cells, m, offsets), sums_by(cells, squared_norms(offsets), m)
