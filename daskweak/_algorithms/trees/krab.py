"""KRAB: the k − 1 edges of a spanning tree whose removal gives the best taxa.

F = ln(d · λ · h^(p / (k − 1)) / ρ̄), where d and λ are geometric means over the cut edges. So each
cut answers for itself, and a wide gap around a small taxon outweighs evenness however large k is.
In many dimensions all lengths are alike, and even a clear gap has a λ near 1. So p ≤ 1 follows the
spread of the edges' log lengths. An edge that only attaches stray rows has its length capped, or
their distance alone would buy them a taxon.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from daskweak._algorithms.trees.tree import STRAY_SHARE, Tree
from daskweak._kernels import krab as kernels
from daskweak._kernels.matrices import sums_by
from daskweak._types import Float64s, Ints

_LEAST_CANDIDATES, _CANDIDATES_PER_TAXON = 500, 10
_MOST_SUBSETS = 1000
_LEAST_GAIN = 1e-9
# About the standard deviation of ln(length) for rows scattered in a plane, where p = 1.
_FULL_CONTRAST, _LEAST_POWER = 0.6, 0.05
_CAP_PER_STRAY = 4.0  # in median edges


def best_cut(tree: Tree, sizes: Float64s, k: int) -> tuple[Ints, float]:
    """Each point's taxon, and F. Copies count as one point, of which there must be k."""
    if k == 1:
        return tree.cut(1), 0.0
    distinct, is_edge = tree.parts(tree.lengths == 0), tree.lengths > 0
    lengths = tree.lengths[is_edge]
    tree = Tree(distinct[tree.ends[is_edge]], lengths / np.median(lengths))
    sizes = sums_by(distinct, sizes)
    caps = _caps(tree, sizes, k)
    spread = np.log(np.minimum(tree.lengths, caps)).std()
    power = float(np.clip(spread / _FULL_CONTRAST, _LEAST_POWER, 1))
    lengths = np.minimum(tree.lengths, caps**power)
    merits = np.log(lengths) + np.log(lengths / _shortest_adjacent(tree))
    skeleton = _Skeleton.of(Tree(tree.ends, lengths), sizes, merits, power, k)
    quality, cuts = skeleton.search(k - 1)
    kept = np.ones(len(lengths), bool)
    kept[skeleton.edges[cuts]] = False
    return tree.parts(kept)[distinct], quality


def _caps(tree: Tree, sizes: Float64s, k: int) -> Float64s:
    """The most that each edge counts for at p = 1, which is finite if it only attaches strays."""
    m = tree.n_points
    # Counted from the last merge, each node of the hierarchy comes after its parent.
    children = 2 * m - 2 - tree.linkage_matrix()[:, :2].astype(np.int64)
    parents = np.zeros(2 * m - 1, np.int64)
    parents[children] = np.arange(m - 1)[::-1, None]
    below = kernels.sums_below(parents, np.append(np.zeros(m - 1), sizes[::-1] / sizes.mean()))
    smaller = np.minimum(*below[children.T])
    return np.where(smaller < STRAY_SHARE * m / k, _CAP_PER_STRAY * np.maximum(smaller, 1), np.inf)


def _shortest_adjacent(tree: Tree) -> Float64s:
    """β, but at least the median edge, or a chance pair of close rows would decide the cut."""
    points, edges = tree.ends.ravel(), np.arange(2 * len(tree.ends)) // 2
    first, second = np.full((2, tree.n_points), len(tree.ends))
    np.minimum.at(first, points, edges)
    is_first = first[points] == edges
    np.minimum.at(second, points[~is_first], edges[~is_first])
    others = np.where(is_first, second[points], first[points])
    return np.maximum(np.append(tree.lengths, 1)[np.minimum(others[::2], others[1::2])], 1)


def _rooted(ends: Ints) -> tuple[Ints, Ints, Ints]:
    """The nodes with each after its parent; for each, that parent's place and the edge to it."""
    m = len(ends) + 1
    graph = csr_array((np.ones(m - 1), tuple(ends.T)), (m, m))
    order, above = breadth_first_order(graph, 0, directed=False)
    place, edges = np.zeros((2, m), np.int64)
    place[order], above[0] = np.arange(m), 0
    edges[np.where(above[ends[:, 0]] == ends[:, 1], *ends.T)] = np.arange(m - 1)
    return order, place[above[order]], edges[order]


def _candidates(tree: Tree, sizes: Float64s, merits: Float64s, power: float, k: int) -> Ints:
    """The edges that stand out most, and those that would do best as the only cut."""
    count = _LEAST_CANDIDATES + _CANDIDATES_PER_TAXON * k
    if len(merits) <= 2 * count:
        return np.arange(len(merits))
    order, parents, edges = _rooted(tree.ends)
    below, alone = kernels.sums_below(parents, sizes[order]), merits.copy()
    alone[edges[1:]] += power * np.log(below[1:] * (below[0] - below[1:]))
    return np.union1d(*(np.argpartition(score, -count)[-count:] for score in (merits, alone)))


@dataclass(frozen=True)
class _Skeleton:
    """The tree with all but the candidate edges contracted, as `kernels` take it."""

    edges: Ints
    parents: Ints
    totals: Float64s
    lengths: Float64s
    merits: Float64s
    power: float

    @staticmethod
    def of(tree: Tree, sizes: Float64s, merits: Float64s, power: float, k: int) -> _Skeleton:
        candidates, inner = _candidates(tree, sizes, merits, power, k), np.ones(len(merits), bool)
        inner[candidates] = False
        nodes, m = tree.parts(inner), len(candidates) + 1
        owners = nodes[tree.ends[inner, 0]]
        within = sums_by(owners, tree.lengths[inner], m), np.bincount(owners, minlength=m)
        totals = np.column_stack([sums_by(nodes, sizes), *within])
        order, parents, edges = _rooted(nodes[tree.ends[candidates]])
        edges = candidates[edges]
        merits = np.append(0, merits[edges[1:]])  # the root has no edge
        return _Skeleton(edges, parents, totals[order], tree.lengths[edges], merits, power)

    def search(self, n_cuts: int) -> tuple[float, list[int]]:
        """Every choice if they are few, else swaps from a greedy one and from the boldest edges."""
        nodes = range(1, len(self.parents))
        if comb(len(nodes), n_cuts - 1) <= _MOST_SUBSETS:
            return max(self._extended(list(cuts)) for cuts in combinations(nodes, n_cuts - 1))
        greedy: list[int] = []
        while len(greedy) < n_cuts:
            _, greedy = self._extended(greedy)
        boldest = 1 + np.argsort(-self.merits[1:], kind="stable")[:n_cuts]
        return max(self._improved(greedy), self._improved(boldest.tolist()))

    def _extended(self, cuts: list[int]) -> tuple[float, list[int]]:
        is_cut = np.zeros(len(self.parents), bool)
        is_cut[cuts] = True
        found = kernels.with_each_cut(
            self.parents, self.totals, self.lengths, self.merits, self.power, is_cut
        )
        return float(found.max()), [*cuts, int(found.argmax())]

    def _improved(self, cuts: list[int]) -> tuple[float, list[int]]:
        """Mend the oldest cut and make the best one, until all have had a turn without a gain."""
        quality, idle = -np.inf, 0
        while idle < len(cuts):
            before, (quality, cuts) = quality, self._extended(cuts[1:])
            idle = 0 if quality > before + _LEAST_GAIN else idle + 1
        return quality, cuts
