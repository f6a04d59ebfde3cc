"""The cells that candidates are grouped by, and how many of them a query must search."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.cluster.hierarchy import leaves_list, linkage

from daskweak._algorithms.centers import seeding
from daskweak._algorithms.neighbors.lists import Candidates, Queries
from daskweak._data.records import stored
from daskweak._engine import Rows, new_seed, sample, sample_size
from daskweak._kernels.matrices import dense
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Floats, Ints, Matrix

_SAMPLE_ROWS_PER_CELL = 24
_MOST_CELLS = 8192
N_TRIAL_QUERIES = 400
"""Enough to measure a recall to within about half a point."""


@stored("cells")
@dataclass(frozen=True)
class Cells:
    centers: Floats  # (m, d); near ones have near numbers, so a block of cells is compact
    n_probes: int  # m for an exact search

    def __len__(self) -> int:
        return len(self.centers)

    def of(self, X: Matrix) -> Ints:
        if len(self) == 1:
            return np.zeros(X.shape[0], np.int32)
        return Prototypes(self.centers, X.dtype).labels(X)

    def probes(self, X: Matrix) -> Ints | None:
        if self.n_probes >= len(self):
            return None
        nearest = Candidates.of(self.centers).nearest(Queries.outside(X), self.n_probes)
        return nearest.ids.astype(np.int32)

    def reaching(self, recall: float, X: Matrix, homes: Ints) -> Cells:
        """With just enough probes that queries X reach that share of their neighbours' `homes`."""
        distances = Prototypes(self.centers, X.dtype).squared_distances(dense(X))
        needed = np.take_along_axis(distances, homes, 1)
        ranks = [
            np.searchsorted(np.sort(row), own, "right")
            for row, own in zip(distances, needed, strict=True)
        ]
        n_probes = int(np.quantile(ranks, recall, method="higher"))
        # One cell never is enough at its borders; beyond half, brute force is as fast, and exact.
        return Cells(self.centers, max(n_probes, 3) if 2 * n_probes < len(self) else len(self))


ONE_CELL = Cells(np.zeros((1, 0)), 1)


def find_cells(rows: Rows, rng: Generator) -> Cells:
    """One pass: about 2√n cells, all of which are probed."""
    n_cells = min(int(2 * np.sqrt(rows.n_rows)), _MOST_CELLS, rows.n_rows)
    size = sample_size(rows, _SAMPLE_ROWS_PER_CELL * n_cells, n_cells)
    centers = seeding.spread_centers(sample(rows, size, new_seed(rng)), n_cells, rng, 2)
    centers = np.unique(centers.astype(rows.dtype), axis=0)
    if len(centers) > 2:
        centers = centers[leaves_list(linkage(centers, "ward"))]
    return Cells(centers, len(centers))
