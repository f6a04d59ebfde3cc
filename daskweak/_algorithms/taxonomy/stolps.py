"""Stolps, the rows that stand for their classes in FRiS, and the sample they are chosen from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.distances import Metric
from daskweak._algorithms.taxonomy.distinct import distinct
from daskweak._data.records import stored
from daskweak._engine import Block, Sample
from daskweak._kernels import fris as kernels
from daskweak._kernels.fris import TIE, fris
from daskweak._kernels.matrices import frozen
from daskweak._types import Bools, Float64s, Ints, Matrix


class Rivalry(NamedTuple):
    """For each row its class, and its distances to the nearest stolp in it and not in it."""

    codes: Ints
    own: Float64s
    rival: Float64s

    @staticmethod
    def of(D: Float64s, points: Ints, classes: Ints, codes: Ints | None = None) -> Rivalry:
        """From the rows `points` of D. Without a code, a row has its nearest stolp's class."""
        codes = np.full(D.shape[1], -1) if codes is None else codes
        integers = (np.array(each, np.int64) for each in (points, classes, codes))
        return Rivalry(*kernels.rivalry(frozen(D), *integers))

    @property
    def fris(self) -> Float64s:
        """It is 0 where there is no rival."""
        return fris(self.own, np.where(np.isinf(self.rival), self.own, self.rival))

    def reduced(self, r_star: float) -> Rivalry:
        """With a virtual rival at `r_star` from every row."""
        return self._replace(rival=np.minimum(self.rival, r_star))


@stored("stolps")
@dataclass(frozen=True)
class Stolps:
    """Prototypes in a metric's coordinates, with their classes, as functions of the user's rows."""

    metric: Metric
    points: Float64s
    classes: Ints

    def codes(self, X: Matrix) -> Ints:
        return self.classes[self.metric.labels(self.metric(X), self.points)]

    def distances(self, X: Matrix) -> Float64s:
        """To the nearest stolp of each class, (n, n_classes)."""
        order = np.argsort(self.classes, kind="stable")
        starts = np.unique(self.classes[order], return_index=True)[1]
        tiles = self.metric.tiles(self.metric(X), self.points[order])
        return np.vstack([np.minimum.reduceat(tile, starts, axis=1) for _, tile in tiles])

    def scores(self, X: Matrix) -> Float64s:
        """Each row's FRiS to each class against the others, (n, n_classes)."""
        own = self.distances(X)
        best = np.sort(own, axis=1)[:, :2]
        return fris(own, np.where(own == best[:, :1], best[:, -1:], best[:, :1]))

    def similarity(self, X: Matrix, codes: Ints | None = None) -> Float64s:
        """Each row's FRiS to its class, by default that of its nearest stolp."""
        everyone, found = np.arange(len(self.points)), np.empty(X.shape[0])
        for slab, gaps in self.metric.gap_tiles(self.metric(X), self.points):
            near = Rivalry.of(
                gaps.T, everyone, self.classes, None if codes is None else codes[slab]
            )
            rival = np.where(np.isinf(near.rival), near.own, near.rival)
            found[slab] = fris(*map(self.metric.from_gaps, (near.own, rival)))
        return found

    def total(self, block: Block) -> float:
        """Σ w·FRiS, with the block's y, if it has one, for classes."""
        return float(block.weighted(self.similarity(block.X, block.y)).sum())


@dataclass(frozen=True)
class Pool:
    """Distinct rows in memory with all their distances. Any of them can become a stolp."""

    metric: Metric
    data: Sample
    D: Float64s
    n_drawn: float  # how many rows of the data they are, copies included

    @staticmethod
    def of(metric: Metric, drawn: Sample, size: int) -> Pool:
        """From a sample of the user's rows that had room for `size`."""
        data = distinct(drawn)
        points = metric(data.X)
        n_drawn = max(min(float(data.weights.sum()), size), len(data))
        return Pool(metric, data, frozen(metric.between(points, points)), n_drawn)

    def __len__(self) -> int:
        return len(self.D)

    @cached_property
    def shares(self) -> Float64s:
        return self.data.weights / self.data.weights.sum()

    @cached_property
    def spread(self) -> float:
        """The median distance between rows that differ, which outliers leave alone; else 1."""
        some = np.arange(0, len(self), len(self) // 256 + 1)
        D = self.D[np.ix_(some, some)]
        weights = np.outer(self.shares[some], self.shares[some]) * (D > 0)
        if not weights.any():
            return 1.0
        return float(np.quantile(D, 0.5 + TIE, weights=weights, method="inverted_cdf"))

    @cached_property
    def resolution(self) -> float:
        """A short step from a row to the nearest that differs: for rounded rows, their unit."""
        D = self.D[:: len(self) // 256 + 1]
        return float(np.quantile(D.min(axis=1, where=D > 0, initial=D.max()), 0.25, method="lower"))

    def medoid(self, members: Ints) -> int:
        totals = self.D[np.ix_(members, members)] @ self.shares[members]
        return int(members[first_best(-totals / self.spread)])

    def best_member(self, members: Ints, rival: Float64s) -> int:
        return int(kernels.best_member(self.D, members, self.shares, rival))

    def stolps(self, chosen: Ints, classes: Ints) -> Stolps:
        points = np.array(self.metric(self.data.X[chosen]), np.float64)
        return Stolps(self.metric, points, classes.astype(np.int32))


def members_of(codes: Ints) -> list[Ints]:
    """The rows with the code 0, those with 1, and so on."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def first_best(scores: Float64s) -> int:
    """The flat position of the greatest score, or of the first that ties with it."""
    return int(np.argmax(scores >= scores.max() - TIE))


class Gains:
    """What the mean FRiS would gain from one more stolp, for each class and row of the pool.

    It is kept up from stolp to stolp, by counting again only the rows whose rivalry has changed.
    """

    def __init__(self, pool: Pool, weights: Float64s, n_classes: int, free: Bools) -> None:
        self._D, self._weights, self._free = pool.D, weights, free
        self._as_own, self._as_rival = np.zeros((2, n_classes, len(pool)))
        self._last: Rivalry | None = None

    def given(self, now: Rivalry) -> Float64s:
        changed = np.arange(len(self._D))
        if self._last is not None:
            changed = np.flatnonzero(np.any(np.not_equal(now, self._last), axis=0))
            self._add(changed, -self._weights, self._last)
        self._add(changed, self._weights, now)
        self._last = now
        return self._as_own + (self._as_rival.sum(axis=0) - self._as_rival)

    def _add(self, rows: Ints, weights: Float64s, rivalry: Rivalry) -> None:
        kernels.add_gains_as_own(self._D, rows, weights, *rivalry, self._as_own)
        if len(self._as_own) > 1:
            kernels.add_gains_as_rival(self._D, rows, weights, *rivalry, self._free, self._as_rival)
