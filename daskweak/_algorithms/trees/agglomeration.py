"""Ward's, the average and the complete linkage of weighted points in memory."""

import numpy as np
from dask.utils import format_bytes

from daskweak._algorithms.distances import Metric
from daskweak._algorithms.trees import search
from daskweak._algorithms.trees.tree import Tree
from daskweak._engine.schedulers import local_scheduler
from daskweak._kernels import agglomeration as kernels
from daskweak._kernels.gaps import SQUARES
from daskweak._types import Float64s, Floats

MATRIX_ROWS = 8192
"""Their distances take 512 MiB."""

# With fewer clusters, or fewer merges a round, plain scans are faster than a new k-d tree.
_FEW_CLUSTERS, _FEW_MERGES = 512, 16


def ward(points: Floats, sizes: Float64s) -> Tree:
    """Without a matrix of distances. Each round merges all pairs of mutually nearest clusters."""
    means = search.checked_points(points)
    origin = np.median(means[:: len(means) // _FEW_CLUSTERS + 1], axis=0)
    means, members = means - origin, np.arange(len(means))
    gaps, partners = np.full(len(means), np.inf), np.full(len(means), -1)
    ends, squares, n_merged = [], [], _FEW_MERGES
    while len(means) > _FEW_CLUSTERS and n_merged >= _FEW_MERGES:
        tree, everyone = search.build(means), np.arange(len(means))
        position = np.empty_like(tree.order)
        position[tree.order] = everyone
        means = tree.points
        sizes, members, gaps, partners = (a[tree.order] for a in (sizes, members, gaps, partners))
        lost, partners = np.flatnonzero(partners < 0), position[partners]
        unbounded = np.full(len(means), np.inf)
        found = search.nearest_strangers(SQUARES, tree, lost, everyone, unbounded, sizes=sizes)
        gaps[lost], partners[lost] = found.squared[:, 0], found.ids[:, 0]

        hosts, changed = kernels.merge_pairs(means, sizes, gaps, partners)
        stays = hosts == everyone
        ends.append(np.column_stack([members[~stays], members[hosts[~stays]]]))
        squares.append(gaps[~stays])
        partners = np.where(changed | changed[partners], -1, (np.cumsum(stays) - 1)[partners])
        means, sizes, members, gaps, partners = (
            a[stays] for a in (means, sizes, members, gaps, partners)
        )
        n_merged = len(ends[-1])
    last_ends, last_squares = kernels.chain(kernels.WARD, means.T.copy(), sizes)
    heights = np.sqrt(np.concatenate([*squares, last_squares]))
    return Tree.of(np.concatenate([*ends, members[last_ends]]), heights)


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
