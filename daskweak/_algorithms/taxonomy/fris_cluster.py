"""FRiS-Cluster, the first stage of FRiS-Tax: partitions of a pool with 1, 2, ... stolps."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskweak._algorithms.taxonomy.stolps import Gains, Pool, Rivalry, first_best, members_of
from daskweak._kernels.fris import TIE
from daskweak._kernels.matrices import sums_by
from daskweak._types import Ints


@dataclass(frozen=True)
class Partition:
    stolps: Ints  # positions in the pool
    near: Rivalry  # in which each stolp is a class
    quality: float

    @staticmethod
    def of(pool: Pool, stolps: Ints) -> Partition:
        near = Rivalry.of(pool.D, stolps, np.arange(len(stolps)))
        return Partition(stolps, near, float(pool.shares @ near.fris))

    def __len__(self) -> int:
        return len(self.stolps)


def centered(pool: Pool, stolps: Ints) -> Partition:
    """With each stolp replaced by the member that best holds its cluster against the others."""
    before = Partition.of(pool, stolps)
    if len(stolps) == 1:
        return before
    best = [
        pool.best_member(members, before.near.rival) for members in members_of(before.near.codes)
    ]
    return Partition.of(pool, np.array(best))


def grow(pool: Pool, most: int, r_star: float) -> list[Partition]:
    """FRiS-Cluster's partitions with 1, 2, ... stolps, until there are `most` or no row is left."""
    n, partitions = len(pool), []
    # Distant rows are over-represented in a sample. Taking them so lets a tiny cluster be found.
    weights = np.maximum(pool.shares, 0.5 / pool.n_drawn)
    gains, stolps = Gains(pool, weights, 1, np.ones(n, bool)), np.empty(0, np.int64)
    own = np.full(n, np.inf)
    while len(stolps) < most and own.any():
        [gained] = gains.given(Rivalry(np.zeros(n, np.int64), own, np.full(n, r_star)))
        added = first_best(np.where(own > 0, gained, -np.inf))
        partitions.append(centered(pool, np.append(stolps, added)))
        stolps, own = partitions[-1].stolps, partitions[-1].near.own
    return partitions


def prune(pool: Pool, grown: list[Partition]) -> list[Partition]:
    """Each partition, or a better one left by taking the least needed stolp from the next.

    That mends a start in which one large cluster got two stolps before a small one got any.
    """
    partitions = grown[-1:]
    for rival in grown[-2:0:-1]:
        last = partitions[-1]
        needs = sums_by(last.near.codes, pool.shares * (last.near.rival - last.near.own))
        gone = first_best(-needs / pool.spread)
        pruned = centered(pool, np.delete(last.stolps, gone))
        partitions.append(pruned if pruned.quality > rival.quality + TIE else rival)
    return grown[:1] + partitions[::-1] if len(grown) > 1 else grown
