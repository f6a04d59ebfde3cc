"""Decision trees for two classes, grown on binned columns.

A tree is complete: node i has the children 2i + 1 and 2i + 2, and the leaves follow the last
level. A node that isn't split sends every row to the left.
"""

import numpy as np

from daskweak._kernels.compile import kernel
from daskweak._types import Bools, Float64s, Floats, Ints, Values

N_BINS = 256
# Gains that agree this closely differ only in the order of their sums.
_ROUNDING = 1 + 1e-12
_TILE = 256


@kernel
def binned(X: Floats, edges: Float64s) -> Values:
    """How many of its column's ascending `edges` (d, N_BINS) lie below each value."""
    bins = np.empty(X.shape, np.uint8)
    for start in range(0, len(X), _TILE):
        for f in range(X.shape[1]):
            for i in range(start, min(start + _TILE, len(X))):
                below = 0
                for step in (128, 64, 32, 16, 8, 4, 2, 1):
                    below += step * (edges[f, np.uint64(below + step - 1)] < X[i, f])
                bins[i, f] = below
    return bins


@kernel
def _best_split(histogram: Float64s, negative: float, positive: float) -> tuple[int, int]:
    """The column, and the last bin on the left, that lower the Gini impurity most."""
    best, column, cut = 0.0, 0, N_BINS - 1
    for f in range(len(histogram)):
        left_negative, left_positive, last = 0.0, 0.0, -1
        for b in range(N_BINS):
            if histogram[f, b, 0] + histogram[f, b, 1] == 0:
                continue
            left = left_negative + left_positive
            right = negative + positive - left
            if left > 0 and right > 0:
                gain = (left_positive * negative - left_negative * positive) ** 2 / (left * right)
                if gain > best * _ROUNDING:
                    best, column, cut = gain, f, (last + b - 1) // 2
            left_negative += histogram[f, b, 0]
            left_positive += histogram[f, b, 1]
            last = b
    return column, cut


@kernel
def grow(bins: Values, y: Bools, weights: Float64s, depth: int) -> tuple[Ints, Ints, Ints]:
    """Each node's column and last bin on the left, and each leaf's vote, -1 or 1."""
    n_nodes, d = 2**depth - 1, bins.shape[1]
    columns, cuts = np.zeros(n_nodes, np.int32), np.full(n_nodes, N_BINS - 1, np.int32)
    votes, histogram = np.empty(n_nodes + 1, np.int8), np.empty((d, N_BINS, 2))
    order = np.flatnonzero(weights > 0)
    spans = np.zeros((2 * n_nodes + 1, 2), np.int64)  # each node's rows, as a run of `order`
    spans[0, 1] = len(order)
    for node in range(len(spans)):
        start, stop = spans[node]
        rows, totals = order[start:stop], np.zeros(2)
        for i in rows:
            totals[np.uint8(y[i])] += weights[i]
        if node >= n_nodes:
            votes[node - n_nodes] = 1 if totals[1] > totals[0] * _ROUNDING else -1
            continue
        middle = stop
        if totals.min() > 0:
            histogram[:] = 0
            for i in rows:
                row, side, weight = bins[i], np.uint8(y[i]), weights[i]
                for f in range(d):
                    histogram[f, row[f], side] += weight
            columns[node], cuts[node] = _best_split(histogram, totals[0], totals[1])
            middle = start + _partition(rows, bins[:, columns[node]], cuts[node])
        spans[2 * node + 1], spans[2 * node + 2] = (start, middle), (middle, stop)
    return columns, cuts, votes


@kernel
def _partition(rows: Ints, bins: Values, cut: int) -> int:
    """Move the rows up to bin `cut` to the front, in order, and count them."""
    others, n_left, n_right = np.empty_like(rows), 0, 0
    for i in rows:
        rows[n_left] = others[n_right] = i
        n_left += bins[i] <= cut
        n_right += bins[i] > cut
    rows[n_left:] = others[:n_right]
    return n_left


@kernel
def vote(X: Floats, columns: Ints, thresholds: Float64s, votes: Ints, depth: int) -> Float64s:
    """(n, n_trees). A tile of rows descends together, so that no row waits for its own loads."""
    result, nodes = np.empty((len(X), len(votes))), np.empty(_TILE, np.uint32)
    for start in range(0, len(X), _TILE):
        tile = X[start : start + _TILE]
        for t in range(len(votes)):
            nodes[:] = 0
            for _ in range(depth):
                for i in range(len(tile)):
                    node = nodes[i]
                    goes_right = tile[i, np.uint32(columns[t, node])] > thresholds[t, node]
                    nodes[i] = 2 * node + 1 + goes_right
            for i in range(len(tile)):
                result[start + i, t] = votes[t, nodes[i] - columns.shape[1]]
    return result
