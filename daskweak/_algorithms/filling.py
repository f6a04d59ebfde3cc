"""Empty cells, filled from the typical row that is nearest in the other columns.

A column's mean would put those rows between the clusters, where they would make one of their own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskweak._data.records import stored
from daskweak._kernels.matrices import slabs
from daskweak._types import Bools, Float32s, Float64s, Ints

_MOST_TYPICAL, _ROWS_EACH, _STEPS = 64, 20, 6
FITTED_ROWS = 4096


@stored("filling")
@dataclass(frozen=True)
class Filling:
    typical: Float64s  # (k, d)
    telling: Bools  # the columns by which rows are near

    @staticmethod
    def fit(X: Float32s, telling: Bools) -> Filling:
        """k-means on the filled cells alone, of columns that are centred where they have NaN."""
        k = int(np.clip(len(X) // _ROWS_EACH, 1, _MOST_TYPICAL))
        filled, values = ~np.isnan(X), np.nan_to_num(X).astype(np.float64)
        filling = Filling(
            values[np.random.default_rng(0).choice(len(X), k, replace=False)], telling
        )
        for _ in range(_STEPS):
            members = np.eye(k)[filling._nearest(X)].T
            counts = members @ filled
            means = members @ values / np.maximum(counts, 1)
            filling = Filling(np.where(counts > 0, means, filling.typical), telling)
        return filling

    def fill(self, X: Float32s) -> None:
        """In place."""
        rows = np.flatnonzero(np.isnan(X).any(axis=1))
        for slab in slabs(len(rows), X.shape[1] + len(self.typical)):
            gapped = X[rows[slab]]
            X[rows[slab]] = np.where(np.isnan(gapped), self.typical[self._nearest(gapped)], gapped)

    def _nearest(self, X: Float32s) -> Ints:
        typical = (self.typical * self.telling).T
        distances = ~np.isnan(X) @ typical**2 - 2 * np.nan_to_num(X) @ typical
        # Rounded, so that the last bits of a product, which depend on the block, break no tie.
        return np.asarray(distances.round(9).argmin(axis=1))
