"""The means and spreads of columns, and the map that makes them 0 and 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskweak._data.records import stored
from daskweak._engine import Block
from daskweak._kernels.columns import moments_dense, moments_sparse
from daskweak._kernels.matrices import dense, slabs, squared_norms
from daskweak._types import Float64s, Matrix

# A spread below this share of the mean is what rounding leaves of a constant.
_ROUNDING = 1e-13


@stored("scaling")
@dataclass(frozen=True)
class Scaling:
    """z = (x − origin) · factors. A constant column has the factor 0."""

    origin: Float64s
    factors: Float64s

    def __call__(self, X: Matrix) -> Float64s:
        Z = np.subtract(dense(X), self.origin, dtype=np.float64)
        Z *= self.factors
        return Z

    def squared_lengths(self, X: Matrix) -> Float64s:
        parts = slabs(*X.shape)
        return np.concatenate([squared_norms(self(X[slab])) for slab in parts])


@dataclass(frozen=True)
class ColumnMoments:
    """A summary of weighted rows: `rows.reduce(ColumnMoments.of)` is one pass."""

    weight: float
    means: Float64s
    scatter: Float64s  # Σ w(x − mean)²

    @staticmethod
    def of(block: Block) -> ColumnMoments:
        X, weights = block.X, block.weighted(np.ones(len(block)))
        total, d = float(weights.sum()), X.shape[1]
        if total == 0:
            return ColumnMoments(0.0, np.zeros(d), np.zeros(d))
        if isinstance(X, np.ndarray):
            return ColumnMoments(total, *moments_dense(X, weights))
        return ColumnMoments(total, *moments_sparse(X.data, X.indices, X.indptr, d, weights))

    def __add__(self, other: ColumnMoments) -> ColumnMoments:
        if self.weight == 0:
            return other
        weight, gap = self.weight + other.weight, other.means - self.means
        share = other.weight / weight
        scatter = self.scatter + other.scatter + self.weight * share * gap**2
        return ColumnMoments(weight, self.means + share * gap, scatter)

    def scaling(self, center: bool = True) -> Scaling:
        """To a mean square of 1 about the means, or without `center` about 0."""
        origin = self.means if center else np.zeros_like(self.means)
        spreads = np.sqrt(self.scatter / self.weight + (self.means - origin) ** 2)
        varies = spreads > _ROUNDING * np.abs(origin)
        return Scaling(origin, np.divide(1, spreads, out=np.zeros_like(spreads), where=varies))
