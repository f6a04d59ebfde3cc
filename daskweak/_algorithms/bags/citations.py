"""Citation-kNN (Wang and Zucker, 2000).

A bag's references are its nearest training bags. Its citers are the training bags that would rank
it among their own nearest, that is, which have it strictly within a radius found in training.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.hausdorff import BagSet, compare, whole_bags
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._engine import sized
from daskweak._kernels.hausdorff import keep_nearest
from daskweak._kernels.matrices import shares_of
from daskweak._types import Float64s, Ints


def citing_radii(bags: BagRows, training: BagSet, n_citers: int, rank: int) -> Float64s:
    """Each training bag's distance to its `n_citers`-th nearest, with the work cut as `bags` is."""
    if not 0 < n_citers < len(training):
        return np.full(len(training), np.inf if n_citers else 0.0)
    starts = np.unique(np.searchsorted(bags.offsets, bags.rows.bounds))
    shares = bags.rows.each(np.split(np.arange(len(training)), starts[1:-1]))
    nearest = compare(_nearest_ahead, shares, training, n_citers, rank)
    return nearest.reduce(np.asarray, merge=partial(_least, n_citers))[:, -1]


def _nearest_ahead(numbers: Ints, training: BagSet, k: int, rank: int) -> Float64s:
    """The least distances (n_bags, k) of all bags, among the pairs that these bags stand for."""
    n = len(training)
    nearest = np.full((n, k), np.inf)
    for first, slab in training[numbers].slabs(n):
        ahead = (numbers[first] + np.arange(min(len(slab) + n // 2, n))) % n
        keep_nearest(slab.distances(training[ahead], rank), numbers[first], nearest)
    return nearest


def _least(k: int, left: Float64s, right: Float64s) -> Float64s:
    return np.sort(np.hstack([left, right]), axis=1)[:, :k]


@stored("citations")
@sized
@dataclass(frozen=True)
class Citations:
    """The training bags, scaled, with the class and the radius of each."""

    scaling: Scaling
    training: BagSet
    codes: Ints
    radii: Float64s
    n_references: int
    rank: int
    negative: int | None  # the class that wins ties

    def shares(self, bags: BagRows) -> Float64s:
        """One pass: each class's share of the votes, (n_bags, n_classes)."""
        return shares_of(np.concatenate(compare(_votes, whole_bags(bags), self).gather()))

    def votes(self, bags: BagSet) -> Float64s:
        """Fractions of a vote break ties: for the negative class, then the nearest references."""
        distances = bags.distances(self.training, self.rank)
        ballots = np.eye(self.codes.max() + 1)[self.codes]
        votes, rows = (distances < self.radii) @ ballots, np.arange(len(bags))
        for place in range(min(self.n_references, len(self.training))):
            nearest = distances.argmin(axis=1)
            votes += ballots[nearest] * (1 + 0.25 * 0.5**place)
            distances[rows, nearest] = np.inf
        if self.negative is not None:
            votes[:, self.negative] += 0.5
        return votes


def _votes(bags: BagSet, model: Citations) -> Float64s:
    scaled = bags.scaled(model.scaling, model.training.X.dtype)
    return np.concatenate([model.votes(slab) for _, slab in scaled.slabs(len(model.training))])
