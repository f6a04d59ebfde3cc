"""Keeping a few wild cells, such as a typing error or a 999999, from ruining a column.

They would inflate its spread until the penalty hides its other values, and one of them on the
wrong side of the boundary would pull harder than all other rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from daskweak._algorithms.partly_labelled import label_counts
from daskweak._algorithms.standardizing import ColumnMoments, Scaling
from daskweak._engine import Block, Rows, Sample
from daskweak._kernels.matrices import dense, slabs
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Ints, Matrix

_SEED, _GLIMPSE_ROWS = 2, 400
# A column's bulk is the width of its middle 90%, which is 3.3 deviations if it is Gaussian.
# It has outliers if its deviation is this many bulks,
_INFLATED = 3
# and a cell is then wild if it is this many from the median.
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
        deviations = np.sqrt(moments.scatter / moments.weight)
        # Weighted quantiles are slow, and a rough bulk already clears nearly every column.
        ordered, tail = np.sort(dense(few.X[:, columns]), axis=0), len(few) // 10
        if len(columns):
            columns = columns[deviations[columns] > 2 * (ordered[-1 - tail] - ordered[tail])]
        if len(columns) == 0:
            return None
        low, lower, median, upper, high = np.quantile(
            dense(few.X[:, columns]).astype(np.float64),
            [0.05, 0.25, 0.5, 0.75, 0.95],
            axis=0,
            weights=few.weights,
            method="inverted_cdf",
        )
        bulks = high - low
        found = (lower < upper) & (deviations[columns] > _INFLATED * bulks)
        if not found.any():
            return None
        return Outliers(columns[found], Scaling(median[found], 1 / (_REACH * bulks[found])))

    def moved(self, X: Matrix, reaches: float) -> Matrix:
        """With each wild cell so many reaches from the median, on its own side."""
        X, scaling = X.copy(), self.to_reaches
        for slab in slabs(X.shape[0], len(self.columns)):
            offsets = scaling(X[slab][:, self.columns])
            rows, wild = np.nonzero(np.abs(offsets) > 1)
            if len(rows):
                steps = reaches * np.sign(offsets[rows, wild]) / scaling.factors[wild]
                X[slab.start + rows, self.columns[wild]] = scaling.origin[wild] + steps
        return X

    def wild_label_counts(self, block: Block, n_classes: int) -> Float64s:
        wild = Sample.of(block, np.flatnonzero(self._distances(block) > 1))
        return label_counts(Block(0, wild.X, wild.y), n_classes)

    def ignored(self, block: Block) -> Block:
        """With no weight for the rows that are out of reach."""
        return replace(block, weights=block.weighted(np.where(self._distances(block) > 1, 0.0, 1)))

    def _distances(self, block: Block) -> Float64s:
        distances = np.empty(len(block))
        for slab in slabs(len(block), len(self.columns)):
            distances[slab] = np.abs(self.to_reaches(block.X[slab][:, self.columns])).max(axis=1)
        return distances


def clipped(rows: Rows, few: list[Sample], columns: ColumnMoments) -> tuple[Rows, ColumnMoments]:
    """For a linear model, which ranks a wild cell as it does the clipped one. One pass, if any."""
    if (outliers := Outliers.find(Sample.join(few), columns)) is None:
        return rows, columns
    rows = rows.transform(outliers.moved, 1)
    return rows, rows.reduce(ColumnMoments.of)


def blanked(
    rows: Rows, few: list[Sample], columns: ColumnMoments, counts: Float64s
) -> tuple[Rows, ColumnMoments]:
    """Partly labelled rows with the median for wild cells, unless a class lies out there."""
    if (outliers := Outliers.find(Sample.join(few), columns)) is None:
        return rows, columns
    if (2 * rows.reduce(outliers.wild_label_counts, len(counts) - 1) > counts)[:-1].any():
        return rows, columns
    rows = rows.transform(outliers.moved, 0)
    return rows, rows.reduce(ColumnMoments.of)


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
