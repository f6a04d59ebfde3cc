"""The features in which a kernel method on instances is a linear one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import pdist

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.nystrom import NystromMap
from daskweak._algorithms.standardizing import ColumnMoments, Scaling
from daskweak._data.records import stored
from daskweak._engine import sample
from daskweak._kernels.matrices import by_slabs
from daskweak._types import Float64s, Floats, Matrix


def _median_squared_distance(points: Float64s, weights: Float64s) -> float:
    """Between points that differ; 1 if none do."""
    squares = pdist(points, "sqeuclidean")
    first, second = np.triu_indices(len(points), 1)
    pairs = weights[first] * weights[second] * (squares > 0)
    if not pairs.any():
        return 1.0
    return float(np.quantile(squares, 0.5, weights=pairs, method="inverted_cdf"))


def hold_instances(bags: BagRows, n_derived: int) -> BagRows:
    """Hold them if they fit, unless that takes the room of so many features derived from each."""
    rows = bags.rows
    derived = rows.n_rows * n_derived * rows.dtype.itemsize
    if rows.fits(derived) and not rows.fits(derived + rows.nbytes):
        return bags
    return BagRows(rows.hold_if_fits(), bags.offsets)


@stored("rbf-features")
@dataclass(frozen=True)
class RbfFeatures:
    """Nyström features of scaled instances."""

    scaling: Scaling
    nystrom: NystromMap

    @staticmethod
    def fit(
        bags: BagRows,
        weights: Float64s,
        n_landmarks: int,
        gamma: float | None,
        standardize: bool,
        seed: int,
    ) -> RbfFeatures:
        """Two passes. By default γ is 1 over the landmarks' median squared distance."""
        scaling = bags.weighted(weights).reduce(ColumnMoments.of).scaling()
        if not standardize:
            scaling = Scaling(scaling.origin, np.ones_like(scaling.factors))
        # Every bag has the same chance of a landmark, or the largest bags would get them all.
        drawn = sample(bags.weighted(weights / bags.sizes), n_landmarks, seed)
        landmarks = scaling(drawn.X)
        gamma = gamma or 1 / _median_squared_distance(landmarks, drawn.weights)
        return RbfFeatures(scaling, NystromMap.on(landmarks, float(gamma)))

    def of(self, bags: BagRows) -> BagRows:
        """The bags' features, held if they fit."""
        rows = bags.rows.transform(self, n_features=self.nystrom.rank)
        return BagRows(rows.hold_if_fits(), bags.offsets)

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
