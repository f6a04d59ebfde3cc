"""Joining the nodes of a forest, edge by edge. `ends` is (edges, 2)."""

import numpy as np

from daskweak._kernels.compile import inlined, kernel
from daskweak._types import Float64s, Ints


@inlined
def root(parents: Ints, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def components(n: int, ends: Ints) -> tuple[Ints, Ints]:
    """Each node's component, numbered in order of appearance; and the edges that close no cycle."""
    parents, used, count = np.arange(n), np.empty(len(ends), np.int64), 0
    for edge in range(len(ends)):
        a, b = root(parents, ends[edge, 0]), root(parents, ends[edge, 1])
        if a != b:
            parents[max(a, b)], used[count] = min(a, b), edge
            count += 1
    labels, n_labels = np.empty(n, np.int64), 0
    for node in range(n):
        labels[node] = n_labels if parents[node] == node else labels[parents[node]]
        n_labels += parents[node] == node
    return labels, used[:count]


@kernel
def lightest_exits(
    groups: Ints, n_groups: int, gaps: Float64s, found: Ints
) -> tuple[Float64s, Ints]:
    """For each group, the shortest edge out of it in its rows' lists: its gap, or inf, and ends."""
    least, ends = np.full(n_groups, np.inf), np.zeros((n_groups, 2), np.int64)
    for row, group in enumerate(groups):
        for rank in range(found.shape[1]):
            other = found[row, rank]
            if other < 0 or gaps[row, rank] >= least[group]:
                break
            if groups[other] != group:
                least[group], ends[group, 0], ends[group, 1] = gaps[row, rank], row, other
    return least, ends


@kernel
def linkage_matrix(ends: Ints, heights: Float64s) -> Float64s:
    """SciPy's form of the merges that a tree's edges make, in their order."""
    n = len(ends) + 1
    parents, sizes, matrix = np.arange(2 * n - 1), np.ones(2 * n - 1), np.empty((n - 1, 4))
    for edge in range(n - 1):
        a, b = root(parents, ends[edge, 0]), root(parents, ends[edge, 1])
        parents[a] = parents[b] = n + edge
        sizes[n + edge] = sizes[a] + sizes[b]
        matrix[edge, 0], matrix[edge, 1] = min(a, b), max(a, b)
        matrix[edge, 2], matrix[edge, 3] = heights[edge], sizes[n + edge]
    return matrix


@kernel
def spread_classes(ends: Ints, codes: Ints) -> Ints:
    """Each node's class, once each edge in turn has joined its sides if either had none (-1)."""
    parents, classes = np.arange(len(codes)), codes.copy()
    for edge in range(len(ends)):
        a, b = root(parents, ends[edge, 0]), root(parents, ends[edge, 1])
        if classes[a] < 0:
            parents[a] = b
        elif classes[b] < 0:
            parents[b] = a
    for node in range(len(codes)):
        classes[node] = classes[root(parents, node)]
    return classes
