"""Searches of a k-d tree, on this machine's threads."""

from __future__ import annotations

import numpy as np

from daskweak._algorithms.neighbors.lists import Lists
from daskweak._engine import Block, open_rows, stack
from daskweak._kernels import kd_tree
from daskweak._kernels.kd_tree import KdTree
from daskweak._kernels.matrices import frozen
from daskweak._types import Float64s, Floats, Ints

# A search costs far more than a pass over as many bytes.
_EFFORT = 16
_NO_GROUP = -2
_LARGEST_VALUE = 1e140


def checked_points(X: Floats) -> Float64s:
    if max(float(X.max()), -float(X.min())) > _LARGEST_VALUE:
        raise ValueError(
            f"X has values beyond {_LARGEST_VALUE:g}, whose squares overflow. "
            "If they stand for missing values, drop or fill in those rows; else scale X."
        )
    return frozen(X, np.float64)


def build(X: Floats) -> KdTree:
    return kd_tree.build(checked_points(X))


def _tags(groups: Ints, sizes: Float64s | float = 1.0) -> Float64s:
    tags = np.empty((len(groups), 2))
    tags[:, 0], tags[:, 1] = groups, 0.5 / sizes
    return tags


def _search_block(
    block: Block,
    terms: int,
    tree: KdTree,
    tags: tuple[Float64s, Float64s],
    bounds: Float64s,
    k: int,
) -> list[Lists]:
    own = tags[0][np.asarray(block.y)]
    return [Lists(*kd_tree.search(terms, tree, *tags, np.asarray(block.X), own, bounds, k))]


def nearest_strangers(
    terms: int,
    tree: KdTree,
    rows: Ints,
    groups: Ints,
    bounds: Float64s,
    k: int = 1,
    sizes: Float64s | float = 1.0,
) -> Lists:
    """`kd_tree.search` for these ascending positions in the tree. `sizes` give Ward's distance."""
    tags = _tags(groups, sizes)
    both = tags, kd_tree.node_tags(tree.nodes, tags)
    queries = open_rows(tree.points[rows], rows, local=True, effort=_EFFORT)
    parts = queries.reduce(_search_block, terms, tree, both, bounds, k)
    return Lists(*map(stack, *parts))


class Finder:
    """The nearest of many points, for rows from outside. It runs within a task."""

    def __init__(self, terms: int, points: Floats) -> None:
        self._terms, self._tree = terms, build(points)
        self._tags = _tags(np.full(len(points), _NO_GROUP))
        self._node_tags = kd_tree.node_tags(self._tree.nodes, self._tags)

    def __call__(self, X: Floats) -> Ints:
        X, tree, n = checked_points(X), self._tree, len(X)
        order = np.argsort(kd_tree.home_leaves(tree.nodes, tree.boxes, X))
        queries = frozen(X[order]), _tags(np.arange(n)), np.full(n, np.inf)
        _, found = kd_tree.search(self._terms, tree, self._tags, self._node_tags, *queries, 1)
        nearest = np.empty(n, np.int32)
        nearest[order] = tree.order[found[:, 0]]
        return nearest
