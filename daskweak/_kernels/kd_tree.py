"""A k-d tree, searched by 16 neighbouring queries at once, one in each lane.

Where boxes rule out little, as in many dimensions, the search is a brute-force tile of `gaps`.

Rows and queries carry tags. A query passes over the rows of its own *group*, and whole nodes of
them. A gap is divided by the sum of the two *slacks*, which for 1 / (2 · size) is Ward's distance.
"""

from typing import NamedTuple

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._kernels.gaps import ROWS, four_gaps, plus_term
from daskweak._kernels.neighbors import offer
from daskweak._kernels.pairs import tiled
from daskweak._kernels.vectors import (
    LANES,
    Vector,
    broadcast,
    load,
    lowest_bit,
    not_above,
    splat_like,
    store,
    where_less,
)
from daskweak._types import Float64s, Floats, Ints

_HALF = LANES // 2
_LEAF_ROWS = LANES
_MIXED = -1.0
_MOST_DEPTH = 64
# The columns of `KdTree.nodes`, and the rows of a search's lanes.
_START, _STOP, _RIGHT, _COLUMN = range(4)
_GROUP, _SLACK, _LIMIT, _GAP = range(4)


class KdTree(NamedTuple):
    """A node's left child follows it, and a leaf has the right child 0."""

    points: Float64s  # X[order], so that each node is a run of them
    order: Ints
    nodes: Ints
    boxes: Float64s  # (nodes, 2, d): the least and the greatest values


@inlined
def _select(keys: Float64s, order: Ints, low: int, high: int, rank: int) -> None:
    """Hoare's selection, on keys[low : high + 1] and `order` alike."""
    while low < high:
        a, b, c = keys[low], keys[rank], keys[high]
        pivot, i, j = max(min(a, b), min(max(a, b), c)), low, high
        while i <= j:
            while keys[np.uint64(i)] < pivot:
                i += 1
            while keys[np.uint64(j)] > pivot:
                j -= 1
            if i <= j:
                left, right = np.uint64(i), np.uint64(j)
                keys[left], keys[right] = keys[right], keys[left]
                order[left], order[right] = order[right], order[left]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high


@kernel
def build(X: Float64s) -> KdTree:
    """Halve each node along its widest side, at a whole number of leaves."""
    n, d = X.shape
    order, keys = np.arange(n), np.empty(n)
    nodes = np.zeros((2 * -(-n // _LEAF_ROWS) - 1, 4), np.int64)
    boxes, points = np.empty((len(nodes), 2, d)), np.empty((n, d))
    nodes[0, _STOP] = n
    for node in range(len(nodes)):
        start, stop = nodes[node, _START], nodes[node, _STOP]
        for f in range(d):
            boxes[node, 0, f], boxes[node, 1, f] = np.inf, -np.inf
        for i in range(start, stop):
            row = np.uint64(order[i])
            for f in range(d):
                boxes[node, 0, f] = min(boxes[node, 0, f], X[row, f])
                boxes[node, 1, f] = max(boxes[node, 1, f], X[row, f])
        if stop - start <= _LEAF_ROWS:
            for i in range(start, stop):
                for f in range(d):
                    points[i, f] = X[order[i], f]
            continue
        column, widest = 0, 0.0
        for f in range(d):
            if boxes[node, 1, f] - boxes[node, 0, f] > widest:
                column, widest = f, boxes[node, 1, f] - boxes[node, 0, f]
        for i in range(start, stop):
            keys[i] = X[order[i], column]
        left_leaves = -(-(stop - start) // _LEAF_ROWS) // 2
        middle, right = start + left_leaves * _LEAF_ROWS, node + 2 * left_leaves
        _select(keys, order, start, stop - 1, middle)
        nodes[node, _RIGHT], nodes[node, _COLUMN] = right, column
        nodes[node + 1, _START], nodes[node + 1, _STOP] = start, middle
        nodes[right, _START], nodes[right, _STOP] = middle, stop
    return KdTree(points, order, nodes, boxes)


@kernel
def node_tags(nodes: Ints, tags: Float64s) -> Float64s:
    """From the points' (group, slack), each node's one group, if it has one, and greatest slack."""
    merged = np.empty((len(nodes), 2))
    for node in range(len(nodes) - 1, -1, -1):
        start, stop, right = nodes[node, _START], nodes[node, _STOP], nodes[node, _RIGHT]
        if right:
            group, other = merged[node + 1, _GROUP], merged[right, _GROUP]
            merged[node, _GROUP] = group if group == other else _MIXED
            merged[node, _SLACK] = max(merged[node + 1, _SLACK], merged[right, _SLACK])
            continue
        group, slack = tags[start, _GROUP], 0.0
        for i in range(start, stop):
            group = group if tags[i, _GROUP] == group else _MIXED
            slack = max(slack, tags[i, _SLACK])
        merged[node, _GROUP], merged[node, _SLACK] = group, slack
    return merged


@inlined
def _children(nodes: Ints, boxes: Float64s, node: int, X: Float64s, row: int) -> tuple[int, int]:
    """The one on the side of X[row], then the other."""
    right, column = nodes[node, _RIGHT], nodes[node, _COLUMN]
    is_left = X[row, column] - boxes[node + 1, 1, column] < boxes[right, 0, column] - X[row, column]
    return (node + 1, right) if is_left else (right, node + 1)


@kernel
def home_leaves(nodes: Ints, boxes: Float64s, X: Float64s) -> Ints:
    """The leaf that each row falls into. In that order, adjacent queries are near each other."""
    homes = np.empty(len(X), np.int64)
    for row in range(len(X)):
        node = 0
        while nodes[node, _RIGHT]:
            node = _children(nodes, boxes, node, X, row)[0]
        homes[row] = node
    return homes


@inlined
def _box_gaps(terms: int, boxes: Float64s, node: int, tiles: Floats, at: int) -> Vector:
    d, zero, one = boxes.shape[2], splat_like(boxes, 0.0), splat_like(boxes, 1.0)
    total = zero
    for f in range(d):
        x = load(tiles, at + f * LANES)
        low, high = broadcast(boxes, 2 * node * d + f), broadcast(boxes, (2 * node + 1) * d + f)
        inside = where_less(x, low, low, where_less(high, x, high, x))
        total = plus_term(terms, total, inside - x, zero, one)
    return total


@inlined
def _wanting(gaps: Vector, tags: Float64s, i: int, lanes: Float64s, side: int) -> np.uint64:
    """A bit for each lane to which something with tags[i], at these gaps, is news."""
    slacks = load(lanes, _SLACK * LANES + side) + broadcast(tags, 2 * i + _SLACK)
    apart = load(lanes, _GROUP * LANES + side) - broadcast(tags, 2 * i + _GROUP)
    too_far = not_above(load(lanes, _LIMIT * LANES + side) * slacks, gaps)
    return (too_far | not_above(apart * apart, splat_like(lanes, 0.0))) ^ np.uint64(2**_HALF - 1)


@kernel
def search(
    terms: int,
    tree: KdTree,
    tags: Float64s,
    tags_of_nodes: Float64s,
    queries: Float64s,
    query_tags: Float64s,
    bounds: Float64s,
    k: int,
) -> tuple[Float64s, Ints]:
    """For each query, the gaps and positions (n, k) of the nearest points of other groups.

    It lists only points below the least gap known for its group, at first `bounds`. The rest of a
    list has that gap, and -1. So no point that it lacks is nearer than its last entry.
    """
    (points, _, nodes, boxes), (n, d) = tree, queries.shape
    gaps, found = np.empty((n, k)), np.full((n, k), -1)
    tiles, bounds = tiled(queries), bounds.copy()
    lanes, stack = np.zeros((_GAP + ROWS, LANES)), np.empty(_MOST_DEPTH, np.int64)
    for first in range(0, n, LANES):
        count = min(LANES, n - first)
        lanes[_LIMIT] = 0.0
        for lane in range(count):
            group, slack = query_tags[first + lane, _GROUP], query_tags[first + lane, _SLACK]
            lanes[_GROUP, lane], lanes[_SLACK, lane] = group, slack
            lanes[_LIMIT, lane] = bounds[int(group)]
            for rank in range(k):
                gaps[first + lane, rank] = bounds[int(group)]
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = stack[depth]
            for side in range(0, count, _HALF):
                at = first * d + side
                to_box = _box_gaps(terms, boxes, node, tiles, at)
                if not _wanting(to_box, tags_of_nodes, node, lanes, side):
                    continue
                if nodes[node, _RIGHT]:
                    near, far = _children(nodes, boxes, node, queries, first + count // 2)
                    stack[depth], stack[depth + 1], depth = far, near, depth + 2
                    break
                for i in range(nodes[node, _START], nodes[node, _STOP], ROWS):
                    four = four_gaps(terms, points, i, tiles, at)
                    _offer_four(four, i, tags, lanes, side, first, gaps, found)
        for lane in range(count):
            own = int(lanes[_GROUP, lane])
            bounds[own] = min(bounds[own], gaps[first + lane, 0])
    return gaps, found


@inlined
def _offer_four(
    four: tuple[Vector, ...],
    start: int,
    tags: Float64s,
    lanes: Float64s,
    side: int,
    first: int,
    gaps: Float64s,
    found: Ints,
) -> None:
    g0, g1, g2, g3 = four
    store(lanes, _GAP * LANES + side, g0)
    store(lanes, (_GAP + 1) * LANES + side, g1)
    store(lanes, (_GAP + 2) * LANES + side, g2)
    store(lanes, (_GAP + 3) * LANES + side, g3)
    for j in range(min(ROWS, len(tags) - start)):
        hits = _wanting(load(lanes, (_GAP + j) * LANES + side), tags, start + j, lanes, side)
        while hits:
            lane = side + lowest_bit(hits)
            hits &= hits - np.uint64(1)
            gap = lanes[_GAP + j, lane] / (lanes[_SLACK, lane] + tags[start + j, _SLACK])
            offer(gaps, found, first + lane, gap, start + j)
            lanes[_LIMIT, lane] = gaps[first + lane, gaps.shape[1] - 1]
