"""The Gaussian kernel between rows and some points, as one product in the rows' precision."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._kernels import ridge
from daskweak._kernels.matrices import by_slabs, frozen, squared_norms
from daskweak._types import Bools, Float64s, Floats


@stored("similarities")
@dataclass(frozen=True)
class Similarities:
    """exp(−‖z − point‖²), for z a row after `scaling`, which so includes the bandwidth."""

    scaling: Scaling
    points: Float64s  # (m, d), scaled

    @staticmethod
    def to(X: Floats, scaling: Scaling, gamma: float = 1) -> Similarities:
        scaling = Scaling(scaling.origin, np.sqrt(gamma) * scaling.factors)
        return Similarities(scaling, scaling(X))

    @staticmethod
    def of(features: RbfFeatures) -> Similarities:
        """To the landmarks of these features."""
        scaling, root = features.scaling, np.sqrt(features.nystrom.gamma)
        points = root * features.nystrom.landmarks.astype(np.float64)
        return Similarities(Scaling(scaling.origin, root * scaling.factors), points)

    def __len__(self) -> int:
        return len(self.points)

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the cached tables, which would more than double what travels to workers."""
        return Similarities, (self.scaling, self.points)

    @property
    def scratch(self) -> int:
        """For `slabs`. Products gain more from taller slabs than they lose to the cache."""
        return max(sum(self.points.shape) // 4, 1)

    @cached_property
    def _tables(self) -> dict[Any, Floats]:
        table = np.vstack([2 * self.points.T, -np.ones(len(self)), -squared_norms(self.points)])
        return {np.dtype(dtype): table.astype(dtype, order="C") for dtype in ("f4", "f8")}

    def logs(self, X: Floats) -> Floats:
        """−ρ², (n, m): give it a slab of rows, not a whole block."""
        origin, factors = frozen(self.scaling.origin), frozen(self.scaling.factors)
        return ridge.lifted(frozen(X), origin, factors) @ self._tables[X.dtype]

    def __call__(self, X: Floats) -> Floats:
        logs = self.logs(X)
        return np.exp(logs, out=logs)


@stored("kernel-model")
@dataclass(frozen=True)
class KernelModel:
    """Scores that are linear in the similarities."""

    similarities: Similarities
    duals: Float64s  # (m, n_scores)
    intercepts: Float64s

    def only(self, columns: Bools) -> KernelModel:
        """These scores, without the points that they don't need."""
        duals = self.duals[:, columns]
        needed = duals.any(axis=1)
        similarities = Similarities(self.similarities.scaling, self.similarities.points[needed])
        return KernelModel(similarities, duals[needed], self.intercepts[columns])

    def scores(self, X: Floats) -> Float64s:
        duals = self.duals.astype(X.dtype)

        def of_slab(slab: Floats) -> Float64s:
            return self.similarities(slab) @ duals + self.intercepts

        return by_slabs(of_slab, X, len(self.intercepts), np.float64, self.similarities.scratch)
