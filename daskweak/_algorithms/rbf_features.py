"""The features in which a method with the RBF kernel is a linear one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import pdist

from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.nystrom import NystromMap
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._engine import Rows, Sample
from daskweak._kernels.matrices import by_slabs
from daskweak._types import Float64s, Floats, Matrix


def _squared_distance(points: Float64s, weights: Float64s, quantile: float) -> float:
    """That quantile of those between points that differ; 1 if none do."""
    squares = pdist(points, "sqeuclidean")
    first, second = np.triu_indices(len(points), 1)
    pairs = weights[first] * weights[second] * (squares > 0)
    if not pairs.any():
        return 1.0
    return float(np.quantile(squares, quantile, weights=pairs, method="inverted_cdf"))


def hold_source(rows: Rows, n_derived: int) -> Rows:
    """Hold them if they fit, unless that takes the room of so many features derived from each."""
    derived = rows.n_rows * n_derived * rows.dtype.itemsize
    if rows.fits(derived) and not rows.fits(derived + rows.nbytes):
        return rows
    return rows.hold_if_fits()


@stored("rbf-features")
@dataclass(frozen=True)
class RbfFeatures:
    """Nyström features of scaled rows."""

    scaling: Scaling
    nystrom: NystromMap

    @staticmethod
    def on(
        drawn: Sample, scaling: Scaling, standardize: bool, gamma: float | None, reach: float
    ) -> RbfFeatures:
        """With `drawn` for landmarks. By default γρ² ≤ 1 for the share `reach` of their pairs."""
        if not standardize:
            scaling = Scaling(scaling.origin, np.ones_like(scaling.factors))
        landmarks = scaling(drawn.X)
        gamma = gamma or 1 / _squared_distance(landmarks, drawn.weights, reach)
        return RbfFeatures(scaling, NystromMap.on(landmarks, float(gamma)))

    def of(self, rows: Rows) -> Rows:
        """The rows' features, held if they fit."""
        return rows.transform(self, n_features=self.nystrom.rank).hold_if_fits()

    def __call__(self, X: Matrix) -> Floats:
        return self._times(X, self.nystrom.whitening, X.dtype)

    def scores(self, model: LinearModel, X: Matrix) -> Float64s:
        """Those of a model of the features, (n, n_scores), without forming the features."""
        weights = self.nystrom.whitening @ model.coefficients.T
        return self._times(X, weights, np.float64) + model.intercepts

    def _times(self, X: Matrix, weights: Float64s, dtype: DTypeLike) -> Floats:
        def of_slab(slab: Matrix) -> Float64s:
            return self.nystrom.kernel(self.scaling(slab)) @ weights

        return by_slabs(of_slab, X, weights.shape[1], dtype, sum(self.nystrom.landmarks.shape))
