"""The covariance types, as constraints on two layouts: diagonals (k, d) and matrices (k, d, d)."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from daskweak._types import Float64s


@dataclass(frozen=True)
class CovarianceType:
    """`pooled_axis` is the one along which values are equal: components (0) or features (1).

    Covariances and their factors have scikit-learn's shapes, which leave that axis out.
    """

    diagonal: bool
    pooled_axis: int | None = None

    def shape(self, k: int, d: int) -> tuple[int, ...]:
        sizes = (k, d) if self.diagonal else (k, d, d)
        return tuple(size for axis, size in enumerate(sizes) if axis != self.pooled_axis)

    def n_parameters(self, k: int, d: int) -> int:
        n_values = int(np.prod(self.shape(k, d)))
        return n_values if self.diagonal else n_values * (d + 1) // (2 * d)

    def pooled(self, covariances: Float64s, weights: Float64s) -> Float64s:
        """The most likely covariances of this type, given each component's own."""
        if self.pooled_axis is None:
            return covariances
        return np.average(covariances, self.pooled_axis, weights if self.pooled_axis == 0 else None)

    def stacked(self, array: Float64s) -> Float64s:
        """In the layout, with length 1 for the pooled axis."""
        return array if self.pooled_axis is None else np.expand_dims(array, self.pooled_axis)

    def factors(self, covariances: Float64s) -> Float64s:
        """Upper triangular U with UUᵀ = Σ⁻¹; NaN where Σ is not positive definite."""
        if self.diagonal:
            return np.where(covariances > 0, covariances, np.nan) ** -0.5
        factors = [_inverse_cholesky(matrix) for matrix in self.stacked(covariances)]
        return np.array(factors).reshape(covariances.shape)

    def inverses(self, factors: Float64s) -> Float64s:
        """Σ⁻¹, from the factors of Σ."""
        return factors**2 if self.diagonal else factors @ factors.mT


COVARIANCE_TYPES = {
    "full": CovarianceType(diagonal=False),
    "tied": CovarianceType(diagonal=False, pooled_axis=0),
    "diag": CovarianceType(diagonal=True),
    "spherical": CovarianceType(diagonal=True, pooled_axis=1),
}


def _inverse_cholesky(matrix: Float64s) -> Float64s:
    upper, failed = lapack.dpotrf(matrix)
    return np.full_like(matrix, np.nan) if failed else lapack.dtrtri(upper)[0]


def diagonals(stack: Float64s) -> Float64s:
    """A writable view, (k, d), of either layout."""
    return stack if stack.ndim == 2 else np.einsum("kff->kf", stack)
