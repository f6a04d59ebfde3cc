"""Weights that keep a few wild cells, such as a typing error or a 999999, from ruining a column.

They would inflate its spread until the penalty hides its other values, and one of them on the
wrong side of the boundary would pull harder than all other rows. A weight that depends on the row
alone, and not on its label, leaves the probability of each class at every x as it was.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from daskweak._algorithms.standardizing import ColumnMoments, Scaling
from daskweak._engine import Block, Rows, Sample
from daskweak._kernels.matrices import dense, slabs
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Ints

_SEED, _GLIMPSE_ROWS = 2, 400
# A column's bulk is the width of its middle 90%, which is 3.3 deviations if it is Gaussian.
# It has outliers if its deviation is this many bulks,
_INFLATED = 3
# and no row then pulls harder than one that is this many from the median.
_REACH = 6


def glimpse(block: Block, n_rows: int) -> list[Sample]:
    """This block's part of a few hundred rows, which can share a pass with other summaries."""
    is_drawn = row_uniforms(_SEED, block.start, len(block)) * n_rows <= _GLIMPSE_ROWS
    return [Sample.of(block, np.flatnonzero(block.weighted(is_drawn.astype(np.float64))))]


@dataclass(frozen=True)
class Outliers:
    columns: Ints
    to_reaches: Scaling

    @staticmethod
    def find(few: Sample, moments: ColumnMoments) -> Outliers | None:
        # Where half of the rows agree, the others are no outliers but what the column has to say.
        columns = np.flatnonzero(4 * (few.X != 0).sum(axis=0) > len(few))
        if len(columns) == 0:
            return None
        low, lower, median, upper, high = np.quantile(
            dense(few.X[:, columns]).astype(np.float64),
            [0.05, 0.25, 0.5, 0.75, 0.95],
            axis=0,
            weights=few.weights,
            method="inverted_cdf",
        )
        bulks, deviations = high - low, np.sqrt(moments.scatter[columns] / moments.weight)
        found = (lower < upper) & (deviations > _INFLATED * bulks)
        if not found.any():
            return None
        return Outliers(columns[found], Scaling(median[found], 1 / (_REACH * bulks[found])))

    def damped(self, block: Block) -> Block:
        """With each weight divided by its row's distance in reaches, where that is above 1."""
        return replace(block, weights=block.weighted(1 / np.maximum(self._distances(block), 1)))

    def ignored(self, block: Block) -> Block:
        """With no weight for the rows that are out of reach."""
        return replace(block, weights=block.weighted(np.where(self._distances(block) > 1, 0.0, 1)))

    def _distances(self, block: Block) -> Float64s:
        distances = np.empty(len(block))
        for slab in slabs(len(block), len(self.columns)):
            distances[slab] = np.abs(self.to_reaches(block.X[slab][:, self.columns])).max(axis=1)
        return distances


def _moments_and_glimpse(block: Block, n_rows: int) -> tuple[ColumnMoments, list[Sample]]:
    return ColumnMoments.of(block), glimpse(block, n_rows)


def bulk_scaling(rows: Rows) -> Scaling:
    """One pass: the map that standardises. Columns with wild cells take another, without those."""
    moments, few = rows.reduce(_moments_and_glimpse, rows.n_rows)
    scaling, outliers = moments.scaling(), Outliers.find(Sample.join(few), moments)
    if outliers is None:
        return scaling
    tame, columns = rows.map(outliers.ignored).reduce(ColumnMoments.of).scaling(), outliers.columns
    scaling.origin[columns], scaling.factors[columns] = tame.origin[columns], tame.factors[columns]
    return scaling
