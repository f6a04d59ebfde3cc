"""The coordinates in which a graph measures distance."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._data.records import stored
from daskweak._engine import Rows, new_seed, sample, sample_size
from daskweak._kernels.matrices import by_slabs, squared_norms, unit_rows
from daskweak._types import Floats, Matrix

N_COMPONENTS = 50
_SAMPLE_ROWS = 8192


def _directions(X: Matrix) -> Matrix:
    """Rows at length 1. Those of zeros get an axis of their own, or they would be near to all."""
    empty = (squared_norms(X) == 0).astype(X.dtype)[:, None]
    if isinstance(X, np.ndarray):
        return np.hstack([unit_rows(X), empty])
    return sparse.hstack([unit_rows(X), sparse.csr_array(empty)], format="csr")


@stored("space")
@dataclass(frozen=True)
class Space:
    """Rows as they are, at length 1, or in other units; then perhaps their principal components."""

    spherical: bool = False
    mean: Floats | None = None
    basis: Floats | None = None
    factors: Floats | None = None

    @staticmethod
    def for_metric(metric: str, rows: Rows) -> Space:
        """Where that metric is the Euclidean one. "seuclidean" takes a pass."""
        if metric == "seuclidean":
            return Space(factors=rows.reduce(ColumnMoments.of).scaling().factors)
        return Space(spherical=metric == "cosine")

    def __call__(self, X: Matrix) -> Matrix:
        X = _directions(X) if self.spherical else X
        if self.factors is not None:
            X = X * self.factors.astype(X.dtype)
            X = X if isinstance(X, np.ndarray) else X.tocsr()
        if self.basis is None:
            return X
        # Centring sparse rows would fill them in.
        if self.mean is None or not isinstance(X, np.ndarray):
            return (X @ self.basis - (0 if self.mean is None else self.mean @ self.basis)).astype(
                X.dtype
            )
        mean, basis = self.mean, self.basis
        return by_slabs(lambda slab: (slab - mean) @ basis, X, basis.shape[1], X.dtype, len(mean))

    def of(self, rows: Rows) -> Rows:
        if self.basis is not None:
            return rows.transform(self, n_features=self.basis.shape[1])
        if not self.spherical and self.factors is None:
            return rows
        return replace(rows.transform(self), n_features=rows.n_features + self.spherical)

    def reduced(self, rows: Rows, rng: Generator) -> Space:
        """One pass: with the leading principal components of a sample."""
        size = sample_size(rows, _SAMPLE_ROWS, N_COMPONENTS)
        X = sample(self.of(rows), size, new_seed(rng)).X
        mean = (
            X.mean(axis=0, dtype=np.float64).astype(X.dtype) if isinstance(X, np.ndarray) else None
        )
        centered = X if mean is None else X - mean
        seed = int(rng.integers(2**31))
        _, _, axes = randomized_svd(centered, N_COMPONENTS, n_iter=3, random_state=seed)
        return replace(self, mean=mean, basis=np.ascontiguousarray(axes.T))
