"""Prototypes made ready for the nearest-prototype kernels, dense or sparse."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from daskweak._kernels import nearest
from daskweak._kernels.matrices import squared_norms
from daskweak._kernels.tile import pack
from daskweak._types import Float32s, Float64s, Floats, Ints, Matrix


class Nearest(NamedTuple):
    """For each row its nearest prototype. Distances are bounds, times `Prototypes.scale`."""

    labels: Ints
    near: Float32s  # at least the distance to that prototype
    far: Float32s  # at most the distance to any other


class Prototypes:
    """Points (k, d) to compare with rows of the given dtype."""

    def __init__(self, points: Floats, dtype: DTypeLike) -> None:
        self.points = np.array(points, np.float64, order="C")
        self._origin = np.empty(points.shape[1], dtype)
        self._table, self.scale = pack(self.points, self._origin)

    @cached_property
    def _norms(self) -> Float64s:
        return squared_norms(self.points)

    @cached_property
    def _transposed(self) -> Float64s:
        return np.ascontiguousarray(self.points.T)

    def nearest(self, X: Matrix, rows: Ints | None = None) -> Nearest:
        """The exact nearest prototype of each of X[rows]; `rows` is int32 and defaults to all."""
        if rows is None:
            rows = np.arange(X.shape[0], dtype=np.int32)
        n = len(rows)
        found = Nearest(np.empty(n, np.int32), np.empty(n, np.float32), np.empty(n, np.float32))
        if isinstance(X, np.ndarray):
            nearest.nearest_dense(
                X, rows, self.points, self._table, self._origin, self.scale, *found
            )
        else:
            nearest.nearest_sparse(
                X.data, X.indices, X.indptr, rows, self._transposed, self._norms, self.scale, *found
            )
        return found

    def labels(self, X: Matrix) -> Ints:
        return self.nearest(X).labels

    def errors(self, X: Matrix, labels: Ints | None = None) -> Float64s:
        """Each row's squared distance to the prototype in `labels`, by default its nearest."""
        if labels is None:
            labels = self.labels(X)
        if isinstance(X, np.ndarray):
            return nearest.errors_dense(X, self.points, labels)
        return nearest.errors_sparse(X.data, X.indices, X.indptr, self.points, self._norms, labels)

    def squared_distances(self, X: Matrix) -> Float64s:
        """From every row to every prototype, (n, k): give it a slab of rows, not a whole block."""
        if isinstance(X, np.ndarray):
            X, points = np.subtract(X, self._origin, dtype=np.float64), self.points - self._origin
        else:
            X, points = X.astype(np.float64), self.points
        distances = X @ (-2 * points.T)
        distances += squared_norms(X)[:, None]
        distances += squared_norms(points)
        return np.maximum(distances, 0, out=distances)
