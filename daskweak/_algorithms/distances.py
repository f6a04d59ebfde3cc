"""Distances between rows, for every method that takes a `metric`.

A metric maps rows to coordinates, sums terms of their differences into a gap, and turns that into
a distance by a rising function. So a search for near rows needs only the gap, and wherever that is
a sum of squares it runs on the Euclidean tile.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.neighbors.lists import Candidates, Lists, Queries
from daskweak._data.records import stored
from daskweak._engine import Rows, Sample, sample
from daskweak._kernels import gaps as kernels
from daskweak._kernels.gaps import MISMATCHES, SIZES, SQUARES
from daskweak._kernels.matrices import dense, frozen, slabs
from daskweak._kernels.pairs import tiled
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Ints, Matrix

TERMS = {
    "euclidean": SQUARES,
    "seuclidean": SQUARES,
    "cosine": SQUARES,
    "potential": SQUARES,
    "manhattan": SIZES,
    "hamming": MISMATCHES,
}
_BANDWIDTH_ROWS = 512


class Near(NamedTuple):
    """Each row's nearest points, (n, k), nearest first. Past the last point come inf and -1."""

    distances: Float64s
    ids: Ints


@stored("metric")
@dataclass(frozen=True)
class Metric:
    """Calling it gives the coordinates of dense rows. Its other methods take coordinates."""

    name: str = "euclidean"
    space: Space = field(default_factory=Space)
    gamma: float | None = None  # of the potential function

    @staticmethod
    def learn(
        name: str, rows: Rows, w: Float64s | None = None, gamma: float | None = None
    ) -> Metric:
        """With column weights `w`. "seuclidean", and "potential" without `gamma`, take a pass."""
        space = Space.for_metric(name, rows)
        if w is not None:
            factors = w if TERMS[name] == SIZES else np.sqrt(w)
            space = Space(factors=factors if space.factors is None else factors * space.factors)
        metric = Metric(name, space, gamma)
        if name == "potential" and gamma is None:
            drawn = sample(metric.of(rows), _BANDWIDTH_ROWS, seed=0)
            return replace(metric, gamma=1 / metric._median_gap(drawn))
        return metric

    @property
    def terms(self) -> int:
        return TERMS[self.name]

    @property
    def is_euclidean(self) -> bool:
        """Whether it rises with the Euclidean distance of coordinates, so that means make sense."""
        return self.terms == SQUARES

    def __call__(self, X: Matrix) -> Floats:
        return frozen(self.space(dense(X)))

    def of(self, rows: Rows) -> Rows:
        """A recipe for the rows' coordinates."""
        return self.space.of(rows)

    def from_gaps(self, gaps: Float64s) -> Float64s:
        if not self.is_euclidean:
            return gaps
        if self.name == "cosine":
            return gaps / 2  # between unit vectors, ρ² = 2(1 − cos)
        return np.sqrt(gaps if self.gamma is None else -2 * np.expm1(-self.gamma * gaps))

    def to_gap(self, distance: float) -> float:
        """The inverse of `from_gaps`, to compare gaps with a radius."""
        if not self.is_euclidean:
            return distance
        if self.name == "cosine":
            return 2 * distance
        if self.gamma is None:
            return distance**2
        return -float(np.log1p(-(distance**2) / 2)) / self.gamma if distance**2 < 2 else np.inf

    def gap_tiles(self, X: Floats, points: Floats) -> Iterator[tuple[slice, Float64s]]:
        """Runs of X's rows, each with its gaps to all points, (rows, m), small enough for cache."""
        tiles = tiled(frozen(points, np.float64))
        for slab in slabs(len(X), sum(points.shape)):
            rows = frozen(X[slab], np.float64)
            yield slab, kernels.to_tiles(self.terms, rows, tiles)[: len(rows), : len(points)]

    def tiles(self, X: Floats, points: Floats) -> Iterator[tuple[slice, Float64s]]:
        """`gap_tiles` as distances: for sums over pairs without an array of rows × points."""
        return ((slab, self.from_gaps(gaps)) for slab, gaps in self.gap_tiles(X, points))

    def between(self, X: Floats, points: Floats) -> Float64s:
        """All distances, (n, m)."""
        distances = np.empty((len(X), len(points)))
        for slab, tile in self.tiles(X, points):
            distances[slab] = tile
        return distances

    def paired(self, X: Floats, points: Floats, ids: Ints) -> Float64s:
        """From each row to points[ids], (n,)."""
        sides = frozen(X), frozen(points, np.float64), frozen(ids, np.int64)
        return self.from_gaps(kernels.paired(self.terms, *sides))

    def labels(self, X: Floats, points: Floats) -> Ints:
        """The nearest point of each row, (n,). Ties go to the first."""
        if self.is_euclidean:
            return Prototypes(points, X.dtype).labels(frozen(X))
        return self._scan(X, points, 1).ids[:, 0].astype(np.int32)

    def nearest(self, X: Floats, points: Floats, k: int = 1) -> Near:
        """The k nearest points of each row, exactly, for a small k. Ties go to the first."""
        if not self.is_euclidean:
            return Near(*self._scan(X, points, k))
        if k == 1:
            ids = self.labels(X, points).astype(np.int64)
            return Near(self.paired(X, points, ids)[:, None], ids[:, None])
        gaps, ids = Candidates.of(points).nearest(Queries.outside(X), k)
        return Near(np.where(ids < 0, np.inf, self.from_gaps(gaps)), ids)

    def _scan(self, X: Floats, points: Floats, k: int) -> Lists:
        found = Lists.empty(len(X), k)
        for slab, gaps in self.gap_tiles(X, points):
            rows = np.arange(len(gaps))
            for rank in range(min(k, len(points))):
                found.ids[slab, rank] = least = gaps.argmin(axis=1)
                found.squared[slab, rank], gaps[rows, least] = gaps[rows, least], np.inf
        return found

    def _median_gap(self, drawn: Sample) -> float:
        """Between rows that differ; 1 if none do."""
        X = dense(drawn.X)
        gaps = np.vstack([tile for _, tile in self.gap_tiles(X, X)])
        weights = np.outer(drawn.weights, drawn.weights) * (gaps > 0)
        if not weights.any():
            return 1.0
        return float(np.quantile(gaps, 0.5, weights=weights, method="inverted_cdf"))
