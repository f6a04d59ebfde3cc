"""Silhouettes (Rousseeuw, 1987) of some rows, each measured against all rows."""

import numpy as np

from daskweak._algorithms.distances import Metric
from daskweak._engine import Block, Rows, Sample
from daskweak._kernels import segments
from daskweak._kernels.matrices import dense, frozen
from daskweak._types import Float64s, Floats, Ints

# A tile of distances to this many rows stays in the cache.
_TILE_ROWS = 512
# The most values, rows times clusters, in one pass's summary.
_MOST_SUMS = 2**20


def _distance_sums(block: Block, metric: Metric, points: Floats, k: int) -> Float64s:
    """(k, points): from each point to all of the block's rows in each cluster."""
    order = np.argsort(np.asarray(block.y), kind="stable")
    X, codes, sums = dense(block.X)[order], np.asarray(block.y)[order], np.zeros((k, len(points)))
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    for start in range(0, len(points), _TILE_ROWS):
        some = slice(start, start + _TILE_ROWS)
        for slab, distances in metric.tiles(X, points[some]):
            low, high = firsts.searchsorted([slab.start + 1, slab.stop])
            cuts = np.concatenate([[0], firsts[low:high] - slab.start, [len(distances)]])
            sums[codes[firsts[low - 1 : high]], some] += segments.sums(frozen(distances), cuts)
    return sums


def _silhouettes(sums: Float64s, codes: Ints, sizes: Ints) -> Float64s:
    own, means = (codes, np.arange(len(codes))), sums / sizes[:, None]
    inner = sums[own] / np.maximum(sizes[codes] - 1, 1)
    means[own] = np.inf
    outer = means.min(axis=0)
    larger = np.maximum(inner, outer)
    is_defined = (sizes[codes] > 1) & (larger > 0)
    return np.divide(outer - inner, larger, out=np.zeros(len(codes)), where=is_defined)


def silhouettes(rows: Rows, chosen: Sample, sizes: Ints, metric: Metric) -> Float64s:
    """Of the `chosen` among `rows`, which are coordinates with cluster codes for y.

    One pass, or a few if there are many clusters. A row alone in its cluster has 0.
    """
    step, parts = max(_MOST_SUMS // len(sizes), 1), []
    for start in range(0, len(chosen), step):
        some = slice(start, start + step)
        sums = rows.reduce(_distance_sums, metric, dense(chosen.X[some]), len(sizes))
        parts.append(_silhouettes(sums, np.asarray(chosen.y)[some], sizes))
    return np.concatenate(parts)
