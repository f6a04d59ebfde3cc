"""A Gaussian mixture's parameters, what they say of rows, and their estimate from moments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike
from scipy.linalg import solve_triangular

from daskweak._algorithms.mixtures.covariances import CovarianceType, diagonals
from daskweak._engine import Block, Rows, require_memory
from daskweak._kernels.gaussians import Gaussians, Moments
from daskweak._types import Bools, Float64s, Floats, Ints


class Components(NamedTuple):
    """Each component's own statistics, before any pooling or regularisation."""

    masses: Float64s  # (k,)
    means: Float64s  # (k, d)
    covariances: Float64s  # (k, d) or (k, d, d)

    @staticmethod
    def of(moments: Moments, pivots: Float64s) -> Components:
        masses, offsets, products = moments
        if not np.isfinite(products).all():
            raise ValueError("The squares of X are too large for float64. Scale X down.")
        divisors = np.where(masses > 0, masses, 1)[:, None]
        shifts = offsets / divisors
        if products.ndim == 2:
            return Components(masses, pivots + shifts, products / divisors - shifts**2)
        upper = products / divisors[:, None] - shifts[:, :, None] * shifts[:, None]
        is_upper = np.tri(shifts.shape[1], dtype=bool).T
        return Components(masses, pivots + shifts, np.where(is_upper, upper, upper.mT))

    @property
    def weights(self) -> Float64s:
        return self.masses / self.masses.sum()

    @property
    def empty(self) -> Bools:
        """Shares below rounding are never summed, so a component that is far off gets exactly 0."""
        return self.masses == 0

    @property
    def variances(self) -> Float64s:
        return diagonals(self.covariances)


@dataclass(frozen=True)
class Mixture:
    """Always float64: rounded to float32, a thin covariance may not be positive definite."""

    kind: CovarianceType
    weights: Float64s  # (k,)
    means: Float64s  # (k, d)
    covariances: Float64s  # of `kind.shape(k, d)`
    factors: Float64s  # of the same shape: `kind.factors(covariances)`
    owners: Ints | None = None  # (k,): each component's class
    handicaps: Float64s | float = 0.0  # taken off each component's log density

    @property
    def n_parameters(self) -> int:
        k, d = self.means.shape
        return k - 1 + k * d + self.kind.n_parameters(k, d)

    def gaussians(self, dtype: DTypeLike) -> Gaussians:
        factors = self.kind.stacked(self.factors)
        if self.kind.diagonal:
            factors = np.broadcast_to(factors, self.means.shape)
        return Gaussians(self.weights, self.means, factors, dtype, self.owners, self.handicaps)

    def log_likelihood(self, rows: Rows) -> float:
        """One pass: Σ w ln p(x)."""
        return rows.reduce(_log_likelihood, self.gaussians(rows.dtype))

    def mean_log_likelihood(self, rows: Rows) -> float:
        return self.log_likelihood(rows) / rows.total_weight

    def bic(self, rows: Rows) -> float:
        return float(self.n_parameters * np.log(rows.total_weight) - 2 * self.log_likelihood(rows))

    def aic(self, rows: Rows) -> float:
        return 2 * self.n_parameters - 2 * self.log_likelihood(rows)

    def draw(self, n_rows: int, rng: Generator) -> tuple[Floats, Ints]:
        """Random rows and their components, ordered by component."""
        d = self.means.shape[1]
        require_memory(f"{n_rows:,} rows of {d:,} features", 8 * n_rows * d, "Lower n_samples.")
        counts = rng.multinomial(n_rows, self.weights / self.weights.sum())
        X = rng.standard_normal((n_rows, d))
        factors = self.kind.stacked(self.factors)
        for j, part in enumerate(np.split(X, np.cumsum(counts[:-1]))):
            factor = factors[j % len(factors)]
            if self.kind.diagonal:
                part[:] = self.means[j] + part / factor
            else:
                part[:] = self.means[j] + solve_triangular(factor, part.T, trans="T").T
        return X, np.repeat(np.arange(len(counts), dtype=np.int32), counts)


def _log_likelihood(block: Block, gaussians: Gaussians) -> float:
    return float(block.weighted(gaussians.log_densities(block.X)).sum())
