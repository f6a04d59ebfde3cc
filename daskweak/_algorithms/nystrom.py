"""Nyström features of the Gaussian kernel: rows G with G Gᵀ ≈ exp(−γρ²)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from daskweak._data.records import stored
from daskweak._engine import require_memory
from daskweak._kernels.matrices import by_slabs
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Matrix

# Directions of the landmarks' kernel below this share of the largest are rounding noise.
_RANK_TOLERANCE = 1e-10
# For each pair of landmarks: the distance, the kernel, an eigenvector's entry and LAPACK's room.
_PAIR_BYTES = 40


def require_room(n_rows: int, n_landmarks: int, parameter: str = "n_landmarks") -> None:
    """For the map on so many landmarks, or on all rows if those are fewer, before any pass."""
    m = min(n_landmarks, n_rows)
    require_memory(
        f"The kernel between {m:,} landmarks", _PAIR_BYTES * m * m, f"Lower {parameter}."
    )


@stored("nystrom-map")
@dataclass(frozen=True)
class NystromMap:
    """G = K(X, landmarks) · whitening, where whitening is K(landmarks, landmarks)^−½.

    A product G·v is `kernel(X) @ (whitening @ v)`, which is far cheaper than G itself.
    """

    landmarks: Floats  # (m, d)
    gamma: float
    whitening: Float64s  # (m, rank)

    @staticmethod
    def on(landmarks: Floats, gamma: float) -> "NystromMap":
        between = Prototypes(landmarks, np.float64).squared_distances(landmarks)
        values, vectors = eigh(np.exp(-gamma * between), driver="evd")
        kept = values > _RANK_TOLERANCE * values[-1]
        return NystromMap(landmarks, gamma, vectors[:, kept] / np.sqrt(values[kept]))

    @property
    def rank(self) -> int:
        return self.whitening.shape[1]

    @cached_property
    def _prototypes(self) -> Prototypes:
        return Prototypes(self.landmarks, np.float64)

    def kernel(self, X: Matrix) -> Float64s:
        """K(X, landmarks), (n, m): give it a slab of rows, not a whole block."""
        exponents = self._prototypes.squared_distances(X)
        exponents *= -self.gamma
        return np.exp(exponents, out=exponents)

    def times(self, X: Matrix, vectors: Float64s) -> Float64s:
        """G · vectors, for vectors (rank, c), without forming G."""
        weights = self.whitening @ vectors
        return by_slabs(
            lambda slab: self.kernel(slab) @ weights, X, weights.shape[1], np.float64, len(weights)
        )
