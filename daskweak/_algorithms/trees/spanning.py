"""The exact minimum spanning tree of points in memory, by Borůvka's algorithm on a k-d tree.

In each round every component takes its shortest edge out. One search lists each point's nearest
few, and those serve the later rounds too: a point searches again only once its list holds no
stranger and ends short of its component's best edge. That is about n log n in few dimensions, and
n² in many.
"""

import numpy as np

from daskweak._algorithms.distances import Metric
from daskweak._algorithms.neighbors.lists import Lists
from daskweak._algorithms.trees import search
from daskweak._algorithms.trees.tree import Tree
from daskweak._kernels import forests
from daskweak._kernels.matrices import frozen
from daskweak._types import Floats


def minimum_spanning_tree(points: Floats, metric: Metric) -> Tree:
    tree, (n, d) = search.build(points), points.shape
    # The more a search costs, the more it pays to remember of it.
    k = min(d + 2, 16)
    lists, reach = Lists.empty(n, k), np.zeros(n)
    groups, n_groups = np.arange(n), n
    ends, gaps = [np.empty((0, 2), np.int64)], [np.empty(0)]
    while n_groups > 1:
        # The largest component sits a round out: its search costs most, and others will find it.
        largest = np.bincount(groups).argmax() if n_groups < n else n
        least, exits = forests.lightest_exits(groups, n_groups, *lists)
        unsure = np.flatnonzero((reach < least[groups]) & (groups != largest))
        if len(unsure):
            found = search.nearest_strangers(metric.terms, tree, unsure, groups, least, k)
            lists.squared[unsure], lists.ids[unsure] = found
            reach[unsure] = np.maximum(reach[unsure], found.squared[:, -1])
            least, exits = forests.lightest_exits(groups, n_groups, *lists)
        choosing = np.flatnonzero(np.arange(n_groups) != largest)
        merged, used = forests.components(n_groups, frozen(groups[exits[choosing]]))
        ends.append(exits[choosing[used]])
        gaps.append(least[choosing[used]])
        groups, n_groups = merged[groups], n_groups - len(used)
    # Sorted as gaps, since the potential function rounds all long distances to one.
    by_gap = Tree.of(tree.order[np.concatenate(ends)], np.concatenate(gaps))
    return Tree(by_gap.ends, metric.from_gaps(by_gap.lengths))
