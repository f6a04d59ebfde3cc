"""A bounded set of points, in memory, among which any rows can look for their neighbours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskweak._algorithms.neighbors.cells import Cells
from daskweak._algorithms.neighbors.lists import Candidates, Lists, Queries
from daskweak._algorithms.neighbors.search import Grouped
from daskweak._data.records import stored
from daskweak._engine import stack
from daskweak._types import Ints, Matrix

# Each cell picks its visitors from all over the queries, so these should stay in the cache.
_SLAB_ROWS = 2**15


@stored("point-index")
@dataclass(frozen=True)
class Index:
    points: Matrix  # grouped by cell
    cell_starts: Ints
    cells: Cells

    @staticmethod
    def of(grouped: Grouped) -> Index:
        points = stack(*grouped.rows.field("X").gather())
        return Index(points, grouped.regrouping.key_starts, grouped.cells)

    def __len__(self) -> int:
        return int(self.points.shape[0])

    def nearest(self, X: Matrix, k: int) -> Lists:
        if X.shape[0] <= _SLAB_ROWS:
            return self._nearest(X, k)
        starts = range(0, X.shape[0], _SLAB_ROWS)
        parts = (self._nearest(X[start : start + _SLAB_ROWS], k) for start in starts)
        return Lists._make(map(stack, *parts))

    def _nearest(self, X: Matrix, k: int) -> Lists:
        candidates, k = (
            Candidates(self.points, np.arange(len(self)), self.cell_starts),
            min(k, len(self)),
        )
        lists = candidates.nearest(Queries.outside(X, self.cells.probes(X)), k)
        if len(short := lists.short):
            return lists.completed(candidates.nearest(Queries.outside(X[short]), k))
        return lists
