"""FRiS-Class, the second stage of FRiS-Tax: clusters are joined where the rows don't thin out."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from daskweak._algorithms.taxonomy.fris_cluster import Partition
from daskweak._algorithms.taxonomy.stolps import Pool, members_of
from daskweak._kernels.fris import TIE, mean_squares
from daskweak._kernels.matrices import sums_by
from daskweak._types import Bools, Float64s, Ints

# On the line from one cluster's mean, 0, to another's, 1: where rows are counted, and how widely.
_STATIONS, _WINDOW = np.array([0, 0.3, 0.5, 0.7, 1]), 0.2
# Between two like Gaussians, the density falls to these at about 3.3 and 4.6 deviations apart.
SHALLOW, DEEP = 0.6, 0.25
_CLEARLY = 1.3


@dataclass(frozen=True)
class Borders:
    """For neighbouring clusters, the least density between them over that at their means."""

    densities: Float64s  # (k, k), above the diagonal

    @staticmethod
    def of(pool: Pool, partition: Partition) -> Borders:
        k, codes = len(partition), partition.near.codes
        members, within = members_of(codes), pool.shares / sums_by(codes, pool.shares)[codes]
        # Two rows of this differ by a position along the line between the clusters' means.
        squares = mean_squares(pool.D, within, codes, k, pool.spread)
        others = pool.D[partition.stolps]
        others[codes, np.arange(len(pool))] = np.inf
        second = others.argmin(axis=0)
        pairs = np.unique(np.minimum(codes, second) * k + np.maximum(codes, second))
        densities = np.zeros((k, k))
        for a, b in zip(*np.divmod(pairs, k), strict=True):
            sides = [
                (squares[a, m] - squares[b, m], pool.shares[m]) for m in (members[a], members[b])
            ]
            densities[a, b] = _valley(sides, 1 / pool.n_drawn) if a != b else 0
        return Borders(densities.round(9))

    def classes(self, least: float) -> Ints:
        """A class for each stolp, shared across every border of at least that density."""
        return _components(self.densities >= least)

    def cut_into(self, k: int) -> Ints | None:
        """k classes, joined across the densest borders, if those clearly differ from the rest."""
        links = np.append(-np.sort(minimum_spanning_tree(-self.densities).data), 0)
        n_links = len(self.densities) - k
        if not 0 < n_links < len(links) or links[n_links - 1] < max(
            DEEP, _CLEARLY * links[n_links]
        ):
            return None
        return _components(self.densities >= links[n_links - 1])


def _components(linked: Bools) -> Ints:
    return np.asarray(connected_components(linked, directed=False)[1])


def _valley(sides: list[tuple[Float64s, Float64s]], one_row: float) -> float:
    """It counts as at least two rows, since among few it can be empty by chance."""
    low, high = (positions @ weights / weights.sum() for positions, weights in sides)
    positions, weights = np.hstack(sides)
    offsets = np.abs(positions - low - _STATIONS[:, None] * (high - low))
    density = (offsets <= (_WINDOW + TIE) * (high - low)) @ weights
    one_row = min(one_row, *(weights.mean() for _, weights in sides))
    return float(max(density[1:-1].min(), 2 * one_row) / max(density[[0, -1]].min(), TIE))
