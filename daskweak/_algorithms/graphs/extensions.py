"""How values on a graph's rows carry over to new rows. These are what a fitted model keeps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.neighbors.index import Index
from daskweak._algorithms.neighbors.lists import Lists
from daskweak._data.records import stored
from daskweak._kernels.matrices import by_slabs
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Matrix

SHARPNESS = 4.0
# A row this close to an anchor, relative to the others, is that anchor up to rounding.
_SAME_ROW = 1e-9


class Extension(Protocol):
    def __call__(self, X: Matrix) -> Float64s:
        """The values (n, c) of new rows; zeros where the graph says nothing."""


def reaches(lists: Lists) -> Float64s:
    """ρ_k², the squared distance to each row's farthest neighbour."""
    return np.where(lists.ids < 0, 0, lists.squared).max(axis=1)


def similarities(lists: Lists, sharpness: float = SHARPNESS) -> Float64s:
    """exp(−sharpness · ρ² / ρ_k²): each row's own k-th distance is its bandwidth. 0 for no row."""
    real, reach = lists.ids >= 0, reaches(lists)[:, None]
    relative = np.zeros_like(lists.squared)
    np.divide(lists.squared, reach, out=relative, where=real & (reach > 0))
    return np.exp(-sharpness * relative) * real


def mixing_matrix(lists: Lists, n_points: int, weights: Float64s) -> csr_array:
    """(n, n_points), with `weights` scaled so that each row sums to 1."""
    n, k = lists.ids.shape
    shares = weights / weights.sum(axis=1, keepdims=True)
    return csr_array((shares.ravel(), lists.ids.ravel(), np.arange(n + 1) * k), (n, n_points))


@stored("interpolation")
@dataclass(frozen=True)
class Interpolation:
    """The similarity-weighted mean over the nearest of some points that have values."""

    space: Space
    index: Index
    values: Float64s
    n_neighbors: int
    points_are_rows: bool  # then a row that is one of them gets just its value

    def __call__(self, X: Matrix) -> Float64s:
        return self.at(self.index.nearest(self.space(X), self.n_neighbors))

    def at(self, lists: Lists) -> Float64s:
        weights = similarities(lists)
        if self.points_are_rows:
            weights[lists.squared[:, 0] <= _SAME_ROW * lists.squared[:, -1], 1:] = 0
        return mixing_matrix(lists, len(self.values), weights) @ self.values


@stored("kernel-mean")
@dataclass(frozen=True)
class KernelMean:
    """K·values / K·degrees, where K = exp(−γρ²) to some landmarks."""

    space: Space
    landmarks: Floats
    gamma: float
    values: Float64s
    degrees: Float64s

    def __call__(self, X: Matrix) -> Float64s:
        landmarks = Prototypes(self.landmarks, np.float64)

        def of_slab(slab: Matrix) -> Float64s:
            squared = landmarks.squared_distances(self.space(slab))
            # A factor common to a row cancels, and this one keeps distant rows from underflowing.
            kernel = np.exp(-self.gamma * (squared - squared.min(axis=1, keepdims=True)))
            return _divided(kernel @ self.values, kernel @ self.degrees)

        return by_slabs(of_slab, X, self.values.shape[1], np.float64, len(self.values))


@stored("affinity-mean")
@dataclass(frozen=True)
class AffinityMean:
    """For a precomputed graph: a new row is its affinities to all training rows."""

    values: Float64s

    def __call__(self, X: Matrix) -> Float64s:
        return _divided(X @ self.values, X.sum(axis=1, dtype=np.float64))


def _divided(sums: Float64s, degrees: Float64s) -> Float64s:
    return np.divide(sums, degrees[:, None], out=np.zeros_like(sums), where=degrees[:, None] > 0)
