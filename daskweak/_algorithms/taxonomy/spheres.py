"""FOREL at a given radius: spheres are placed on samples, then moved together on all rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from daskweak._algorithms.centers import seeding
from daskweak._algorithms.distances import Metric
from daskweak._algorithms.taxonomy.distinct import distinct
from daskweak._data.records import stored
from daskweak._engine import Block, Iterations, Rows, Sample, new_seed, sample
from daskweak._kernels import spheres as kernels
from daskweak._kernels.matrices import frozen, squared_norms, unit_rows
from daskweak._types import Bools, Float64s, Floats, Ints, Matrix

MOST_SPHERES = 2**16
_TELLING_ROWS = 4000


class Totals(NamedTuple):
    offsets: Float64s  # (k, d): Σ w(x − centre) over the rows that each sphere holds
    weights: Float64s  # (k,)
    outside: float  # the weight of the rows that none holds
    cost: float  # Σ wρ(x, centre), where those rows have their nearest centre


@stored("spheres")
@dataclass(frozen=True)
class Spheres:
    """Spheres of one radius, in order, in a metric's coordinates. `reach` is it as a gap."""

    metric: Metric
    reach: float
    centers: Float64s

    def __len__(self) -> int:
        return len(self.centers)

    @property
    def radius(self) -> float:
        return float(self.metric.from_gaps(np.array(self.reach)))

    def holders(self, X: Matrix) -> Ints:
        """The first sphere that holds each row, or -1."""
        return kernels.first_holders(frozen(X), frozen(self.centers), self.reach)

    def owners(self, X: Floats, holders: Ints | None = None) -> Ints:
        """`holders`, with the nearest sphere for the rows outside them all."""
        owners = self.holders(X) if holders is None else holders.copy()
        if len(outside := np.flatnonzero(owners < 0)):
            owners[outside] = self.metric.labels(X[outside], self.centers)
        return owners

    def outside(self, block: Block) -> Float64s:
        return (self.holders(block.X) < 0).astype(np.float64)

    def totals(self, block: Block) -> Totals:
        X, holders = frozen(block.X), self.holders(block.X)
        weights = frozen(block.weighted(np.ones(len(block))))
        sums = kernels.member_sums(X, weights, frozen(self.centers), holders)
        distances = self.metric.paired(X, self.centers, self.owners(X, holders))
        cost = float(block.weighted(distances).sum())
        return Totals(sums[:, :-1], sums[:, -1], float(weights[holders < 0].sum()), cost)


@dataclass(frozen=True)
class Ground:
    """Distinct rows in memory, on which FOREL runs as it is defined: one sphere after another."""

    metric: Metric
    X: Float64s
    weights: Float64s

    @staticmethod
    def of(metric: Metric, data: Sample) -> Ground:
        data = distinct(data)
        return Ground(metric, frozen(data.X), frozen(data.weights))

    def __len__(self) -> int:
        return len(self.X)

    @property
    def sample(self) -> Sample:
        return Sample(np.arange(len(self)), self.X, None, self.weights)

    def thinned(self, k: int, rng: Generator) -> Ground:
        """Enough of the rows to tell where k clusters are."""
        if len(self) <= (size := seeding.search_size(k)):
            return self
        return Ground.of(self.metric, seeding.weighted_sample(self.sample.rows(), k, size, rng))

    def order(self, rng: Generator) -> Ints:
        """The rows, drawn by weight."""
        return np.argsort(rng.standard_exponential(len(self)) / self.weights)

    def cover(
        self, reach: float, order: Ints, limit: int, starts: Float64s | None = None
    ) -> tuple[Spheres, Float64s]:
        """At most `limit` spheres and their weights. They begin at `starts`, then at rows."""
        starts = frozen(self.X[:0] if starts is None else starts)
        centers, weights = kernels.cover(
            self.X, self.weights, order, starts, reach, self.metric.space.spherical, limit
        )
        return Spheres(self.metric, reach, centers.copy()), weights

    def totals(self, spheres: Spheres) -> Totals:
        return spheres.totals(Block(0, self.X, None, self.weights))

    def skat(self, spheres: Spheres) -> Ints:
        """For each sphere the stable one that it ends up in, if all rows attract it."""
        starts, k = frozen(spheres.centers), len(spheres)
        spherical = self.metric.space.spherical
        rests = kernels.drift(self.X, self.weights, starts, spheres.reach, spherical)
        nearest = self.metric.labels(rests, starts)
        _, groups = connected_components(csr_array((np.ones(k), (np.arange(k), nearest)), (k, k)))
        # Spheres that drift to each other in a ring are led by the first of their group.
        by_rank = np.argsort(nearest != np.arange(k), kind="stable")
        return by_rank[np.unique(groups[by_rank], return_index=True)[1]][groups]


@dataclass(frozen=True)
class Fit:
    spheres: Spheres
    totals: Totals  # of all rows, for exactly these spheres
    n_passes: int
    converged: bool

    def without_empty(self) -> Fit:
        held: Bools = self.totals.weights > 0
        offsets, weights, *rest = self.totals
        spheres = replace(self.spheres, centers=self.spheres.centers[held])
        return replace(self, spheres=spheres, totals=Totals(offsets[held], weights[held], *rest))


def settle(rows: Rows, spheres: Spheres, max_iter: int, tol: float, n_fixed: int = 0) -> Fit:
    """Move all spheres but the first `n_fixed` to the means of their rows, together in each pass.

    A sphere depends only on those before it, so where these moves end, FOREL's could have.
    """
    loop = Iterations("FOREL", max_iter)
    for _ in loop:
        totals = rows.reduce(spheres.totals)
        weights, centers = totals.weights[n_fixed:], spheres.centers[n_fixed:]
        means = centers + totals.offsets[n_fixed:] / np.where(weights > 0, weights, 1)[:, None]
        means = unit_rows(means) if spheres.metric.space.spherical else means
        shift = float(weights @ squared_norms(means - centers))
        loop.record(shift, converged=shift <= max(tol**2, 1e-20) * spheres.reach * weights.sum())
        if not loop.done:
            spheres = replace(spheres, centers=np.vstack([spheres.centers[:n_fixed], means]))
    return Fit(spheres, totals, len(loop), loop.converged).without_empty()


@dataclass(frozen=True)
class Covering:
    """FOREL on all rows. Each round covers a sample of those that are still outside."""

    rows: Rows
    max_samples: int
    n_init: int
    max_iter: int
    tol: float

    def run(self, ground: Ground, reach: float, rng: Generator) -> Fit:
        """`ground` is the first round's sample."""
        spheres, n_passes, converged = Spheres(ground.metric, reach, ground.X[:0]), 0, True
        n_left = float(self.rows.n_rows)
        while True:
            added = self._fewest(ground, reach, MOST_SPHERES - len(spheres), n_left, rng)
            both = replace(spheres, centers=np.vstack([spheres.centers, added.centers]))
            fit = settle(self.rows, both, self.max_iter, self.tol, len(spheres))
            n_passes, converged = n_passes + fit.n_passes, converged and fit.converged
            if fit.totals.outside == 0:
                return replace(fit, n_passes=n_passes, converged=converged)
            spheres, share = fit.spheres, fit.totals.outside / self.rows.total_weight
            left = sample(self.rows, self.max_samples, new_seed(rng), spheres.outside, share)
            ground, n_left = Ground.of(ground.metric, left), share * self.rows.n_rows

    def _fewest(
        self, ground: Ground, reach: float, room: int, n_left: float, rng: Generator
    ) -> Spheres:
        covers = []
        for _ in range(self.n_init):
            covers.append(ground.cover(reach, ground.order(rng), room + 1)[0])
            # Where nearly all of a sample's rows are alone, those beyond it will be too.
            alone = len(covers[-1]) > max(0.99 * self.max_samples, _TELLING_ROWS)
            if len(covers[-1]) > room or (alone and n_left > room):
                raise ValueError(
                    f"radius={covers[-1].radius:g} is so small that it takes more than "
                    f"{MOST_SPHERES:,} spheres to hold the rows. Raise it, or give n_clusters."
                )
        return min(covers, key=len)
