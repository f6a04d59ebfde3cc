"""Ward's, the average and the complete linkage of weighted points in memory."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from dask.utils import format_bytes

from daskweak._algorithms.distances import Metric
from daskweak._algorithms.trees import search
from daskweak._algorithms.trees.tree import Tree
from daskweak._engine.schedulers import local_scheduler
from daskweak._kernels import agglomeration as kernels
from daskweak._kernels.gaps import SQUARES
from daskweak._types import Float64s, Floats, Ints

MATRIX_ROWS = 8192
"""Their distances take 512 MiB."""

# With fewer clusters, or fewer merges a round, plain scans are faster than a new k-d tree.
_FEW_CLUSTERS, _FEW_MERGES = 512, 16


class _Clusters(NamedTuple):
    means: Float64s
    sizes: Float64s
    members: Ints  # one point of each
    partners: Ints  # each one's nearest other, or -1 where that is unknown
    gaps: Float64s  # the squared Ward distance to it

    def only(self, chosen: Ints) -> _Clusters:
        """Copies of these, in this order. Any other is forgotten as a partner."""
        places = np.full(len(self.sizes) + 1, -1)
        places[chosen] = np.arange(len(chosen))
        kept = _Clusters._make(field[chosen] for field in self)
        return kept._replace(partners=places[kept.partners])

    def merged(self) -> tuple[_Clusters, Ints, Float64s]:
        """Merge all mutually nearest pairs: what is left, and the merges' members and gaps."""
        tree, everyone = search.build(self.means), np.arange(len(self.sizes))
        means, sizes, members, partners, gaps = clusters = self.only(tree.order)
        lost, unbounded = np.flatnonzero(partners < 0), np.full(len(sizes), np.inf)
        found = search.nearest_strangers(SQUARES, tree, lost, everyone, unbounded, sizes=sizes)
        gaps[lost], partners[lost] = found.squared[:, 0], found.ids[:, 0]

        hosts, changed = kernels.merge_pairs(means, sizes, gaps, partners)
        partners[changed | changed[partners]] = -1
        gone = hosts != everyone
        ends = np.column_stack([members[gone], members[hosts[gone]]])
        return clusters.only(everyone[~gone]), ends, gaps[gone]


def ward(points: Floats, sizes: Float64s) -> Tree:
    """By rounds of searches in a k-d tree of the clusters' means, with no matrix of distances."""
    means, m = search.checked_points(points), len(points)
    origin = np.median(means[:: m // _FEW_CLUSTERS + 1], axis=0)
    clusters = _Clusters(means - origin, sizes, np.arange(m), np.full(m, -1), np.zeros(m))
    ends, squares, n_merged = [], [], _FEW_MERGES
    while len(clusters.sizes) > _FEW_CLUSTERS and n_merged >= _FEW_MERGES:
        clusters, pairs, gaps = clusters.merged()
        ends.append(pairs)
        squares.append(gaps)
        n_merged = len(pairs)
    pairs, gaps = kernels.chain(kernels.WARD, clusters.means.T.copy(), clusters.sizes)
    heights = np.sqrt(np.concatenate([*squares, gaps]))
    return Tree.of(np.concatenate([*ends, clusters.members[pairs]]), heights)


def require_room(n_points: int) -> None:
    """For `by_matrix`, before any pass."""
    if n_points > MATRIX_ROWS and (nbytes := 8 * n_points**2) > local_scheduler().budget:
        raise ValueError(
            f"The distances between {n_points:,} landmarks take {format_bytes(nbytes)}, more than "
            "the memory budget. Lower n_landmarks, or choose linkage='ward' or 'single'."
        )


def by_matrix(
    linkage: str, points: Floats, sizes: Float64s, spreads: Float64s, metric: Metric
) -> Tree:
    """The "average" or the "complete" linkage, in 8 bytes for each pair of points.

    Two points start at the mean gap between the rows that they stand for: their own gap, plus
    each one's mean gap to its rows, `spreads`.
    """
    points, m = search.checked_points(points), len(points)
    # An odd number of cache lines a row, or a column would fall into a single set of the cache.
    distances = np.empty((m, 8 * (-(-m // 8) | 1)))
    for slab, gaps in metric.gap_tiles(points, points):
        if spreads.any():
            gaps += spreads[slab, None] + spreads
        distances[slab, :m] = metric.from_gaps(gaps)
    rule = kernels.COMPLETE if linkage == "complete" else kernels.AVERAGE
    return Tree.of(*kernels.chain(rule, distances, sizes))
