"""ML-kNN (Zhang and Zhou, 2007): Bayes' rule on how many of a row's neighbours have a label."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.neighbors import search
from daskweak._algorithms.neighbors.index import Index
from daskweak._algorithms.neighbors.lists import Lists
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._engine import Rows
from daskweak._kernels.matrices import by_slabs, dense, slabs
from daskweak._types import Bools, Float64s, Ints, Matrix


@stored("scaled-space")
@dataclass(frozen=True)
class ScaledSpace:
    """Where distances are measured: after any `scaling`, in a `space`."""

    scaling: Scaling | None
    space: Space

    def __call__(self, X: Matrix) -> Matrix:
        if self.scaling is not None:
            X = by_slabs(self.scaling, X, X.shape[1], X.dtype, X.shape[1])
        return self.space(X)

    def of(self, rows: Rows) -> Rows:
        return self.space.of(rows.transform(ScaledSpace(self.scaling, Space())))


@stored("neighbor-counts")
@dataclass(frozen=True)
class NeighborCounts:
    space: ScaledSpace
    index: Index
    labels: Bools  # of the index's points
    log_odds: Float64s  # (k + 1, n_labels): of a label, by how many neighbours have it

    @staticmethod
    def learn(
        rows: Rows, space: ScaledSpace, k: int, smoothing: float, recall: float, rng: Generator
    ) -> NeighborCounts:
        """From rows on this machine, whose y is the matrix of labels."""
        grouped = search.group(space.of(rows).hold(), k, recall == 1, rng)
        # Later copies can't be among the k nearest, and would each be looked at as a tie.
        usable = grouped.rows.map(search.early_copies, k + 1).hold()
        grouped = search.calibrated(grouped, usable, k, recall, rng)
        Y = grouped.regrouping.forward(rows.field("y")).hold()
        labels = np.concatenate(Y.gather())
        lists = search.neighbors(grouped, grouped.rows.row_numbers(), usable, k)
        tallies = lists.reduce(_tally, Y, labels)
        totals = tallies.sum(axis=1, keepdims=True)
        joint = (smoothing + totals) * (smoothing + tallies) / (smoothing * (k + 1) + totals)
        return NeighborCounts(space, Index.of(grouped), labels, np.log(joint[1] / joint[0]))

    def __call__(self, X: Matrix) -> Float64s:
        """(n, n_labels): the log of each label's posterior odds."""
        X = dense(X) if isinstance(self.index.points, np.ndarray) else X
        ids = self.index.nearest(self.space(X), len(self.log_odds) - 1).ids
        return np.take_along_axis(self.log_odds, _carriers(ids, self.labels), axis=0)


def _carriers(ids: Ints, labels: Bools) -> Ints:
    """(n, n_labels): how many of each row's neighbours have each label."""
    counts = np.zeros((len(ids), labels.shape[1]), np.int32)
    for neighbors in ids.T:
        counts += labels[neighbors]
    return counts


def _tally(lists: Lists, Y: Bools, labels: Bools) -> Ints:
    """(2, k + 1, n_labels): the rows without and with a label, by its count of carriers."""
    shape = (2, lists.ids.shape[1] + 1, Y.shape[1])
    tallies = np.zeros(np.prod(shape), np.int64)
    for slab in slabs(*Y.shape):
        places = (Y[slab].astype(np.intp), _carriers(lists.ids[slab], labels), np.arange(shape[2]))
        tallies += np.bincount(np.ravel_multi_index(places, shape).ravel(), minlength=len(tallies))
    return tallies.reshape(shape)
