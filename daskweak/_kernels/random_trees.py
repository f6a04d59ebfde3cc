"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), as plain arrays of nodes.

A node sends rows whose feature is at most its threshold to its child, and the others to the node
after that one. A leaf has the child 0, which is only ever a root.
"""

# Inside a kernel np.random is numba's own generator, with a state for each thread.
# ruff: noqa: NPY002

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._types import Float32s, Float64s, Ints


@inlined
def _purity(left: Float64s, totals: Float64s) -> float:
    """Grows as Gini's impurity falls, when `left` is split from the class weights `totals`."""
    left_weight = right_weight = left_squares = right_squares = 0.0
    for c in range(len(totals)):
        right = totals[c] - left[c]
        left_weight, left_squares = left_weight + left[c], left_squares + left[c] ** 2
        right_weight, right_squares = right_weight + right, right_squares + right**2
    return left_squares / left_weight + right_squares / max(right_weight, 1e-300)


@kernel
def _best_split(
    columns: Float32s,
    codes: Ints,
    weights: Float64s,
    rows: Ints,
    totals: Float64s,
    n_tries: int,
    order: Ints,
) -> tuple[int, np.float32]:
    """The purest of random cuts in `n_tries` features that vary; feature -1 if none does."""
    best, feature, threshold = -1.0, -1, np.float32(0)
    values, left = np.empty(len(rows), np.float32), np.empty(len(totals))
    for drawn in range(len(order)):
        other = drawn + int(np.random.random() * (len(order) - drawn))
        order[drawn], order[other] = order[other], order[drawn]
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for i, row in enumerate(rows):
            values[i] = columns[np.uint64(order[drawn]), np.uint64(row)]
            low, high = min(low, values[i]), max(high, values[i])
        cut = np.float32(low + np.random.random() * (high - low))
        if cut >= high:
            continue
        left[:] = 0
        for i, row in enumerate(rows):
            left[np.uint64(codes[np.uint64(row)])] += weights[np.uint64(row)] * (values[i] <= cut)
        purity, n_tries = _purity(left, totals), n_tries - 1
        if purity > best:
            best, feature, threshold = purity, order[drawn], cut
        if n_tries == 0:
            break
    return feature, threshold


@kernel
def grow(
    columns: Float32s,
    codes: Ints,
    weights: Float64s,
    n_classes: int,
    rows: Ints,
    n_tries: int,
    least_split: int,
    seed: int,
) -> tuple[Ints, Float32s, Ints, Float32s]:
    """A tree on these `rows` of columns (d, n): its features, thresholds, children and shares."""
    np.random.seed(seed)
    most, rows, order = 2 * len(rows), rows.copy(), np.arange(len(columns))
    features, children = np.zeros(most, np.int32), np.zeros(most, np.int32)
    thresholds, shares = np.zeros(most, np.float32), np.empty((most, n_classes), np.float32)
    starts, stops, totals = np.zeros(most, np.int64), np.full(most, len(rows)), np.empty(n_classes)
    n_nodes = 1
    for node in range(most):
        if node == n_nodes:
            break
        own = rows[starts[node] : stops[node]]
        totals[:] = 0
        for row in own:
            totals[codes[row]] += weights[row]
        total = totals.sum()
        for c in range(n_classes):
            shares[node, c] = totals[c] / total
        if len(own) < least_split or totals[codes[own[0]]] == total:
            continue
        feature, cut = _best_split(columns, codes, weights, own, totals, n_tries, order)
        if feature < 0:
            continue
        n_left = 0
        for i, row in enumerate(own):
            if columns[feature, row] <= cut:
                own[i], own[n_left] = own[n_left], row
                n_left += 1
        features[node], thresholds[node], children[node] = feature, cut, n_nodes
        starts[n_nodes], stops[n_nodes + 1] = starts[node], stops[node]
        stops[n_nodes] = starts[n_nodes + 1] = starts[node] + n_left
        n_nodes += 2
    return features[:n_nodes], thresholds[:n_nodes], children[:n_nodes], shares[:n_nodes]


@kernel
def add_votes(
    X: Float32s,
    rows: Ints,
    root: int,
    features: Ints,
    thresholds: Float32s,
    children: Ints,
    shares: Float32s,
    votes: Float64s,
) -> None:
    """Add to votes[rows] the shares of their leaves. Children are counted from the `root`."""
    for row in rows:
        node = root
        while children[node]:
            node = root + children[node] + (X[row, features[node]] > thresholds[node])
        for c in range(shares.shape[1]):
            votes[row, c] += shares[node, c]
