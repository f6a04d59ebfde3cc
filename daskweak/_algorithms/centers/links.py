"""Must-links and cannot-links between rows, and the clusters that honour them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from daskweak._kernels import coloring
from daskweak._types import Bools, Float64s, Ints

_REPAIR_STEPS_A_GROUP, _LEAST_REPAIR_STEPS = 200, 1_000_000


def _graph(pairs: Ints, n_nodes: int) -> csr_array:
    ends = np.concatenate([pairs, pairs[:, ::-1]]).T
    return csr_array((np.ones(ends.shape[1]), tuple(ends)), (n_nodes, n_nodes))


@dataclass(frozen=True)
class Rivalry:
    """The groups that cannot-links keep apart, as a graph to colour with clusters."""

    groups: Ints
    rows: Ints  # the number of a row in each, for messages
    indptr: Ints
    neighbors: Ints
    parts: Ints  # each one's connected component

    @staticmethod
    def of(pairs: Ints, first_rows: Ints) -> Rivalry:
        groups, nodes = np.unique(pairs, return_inverse=True)
        graph = _graph(nodes.reshape(-1, 2), len(groups))
        indptr, neighbors = graph.indptr.astype(np.int64), graph.indices.astype(np.int64)
        _, parts = connected_components(graph, directed=False)
        return Rivalry(groups, first_rows[groups], indptr, neighbors, parts)

    def clusters(self, costs: Float64s, former: Ints | None) -> Ints:
        """A cluster for each group, at `costs` (groups, k). No part does worse than `former`."""
        problem = self.indptr, self.neighbors, costs
        fresh = coloring.greedy(*problem)
        if former is None:
            n_steps = max(_REPAIR_STEPS_A_GROUP * len(costs), _LEAST_REPAIR_STEPS)
            coloring.repair(*problem, fresh, n_steps)
            self._refuse_clashes(fresh, costs.shape[1])
            coloring.improve(*problem, fresh)
            return fresh
        coloring.repair(*problem, fresh, len(costs))
        failed = np.isin(self.parts, self.parts[self._clashing(fresh)])
        fresh, former = np.where(failed, former, fresh), former.copy()
        totals = []
        for colors in fresh, former:
            coloring.improve(*problem, colors)
            totals.append(np.bincount(self.parts, costs[np.arange(len(costs)), colors]))
        return np.where((totals[0] < totals[1])[self.parts], fresh, former)

    def _clashing(self, colors: Ints) -> Bools:
        alike = colors.repeat(np.diff(self.indptr)) == colors[self.neighbors]
        return np.bincount(self.neighbors[alike], minlength=len(colors)) > 0

    def _refuse_clashes(self, colors: Ints, k: int) -> None:
        if (clashing := self._clashing(colors)).any():
            verdict = "There is no way" if k <= 2 else "The search found no way"
            raise ValueError(
                f"{verdict} to honour every cannot_link with n_clusters={k}, around row "
                f"{self.rows[clashing][0]}. Raise n_clusters, or check the links and labels there."
            )


@dataclass(frozen=True)
class Links:
    """The rows that have a link, in groups that must-links hold together."""

    numbers: Ints  # ascending
    groups: Ints  # of each of these rows
    apart: Ints  # (m, 2): the cannot-links, as positions in `numbers`

    @staticmethod
    def of(must_link: Ints, cannot_link: Ints) -> Links:
        numbers, positions = np.unique(np.vstack([must_link, cannot_link]), return_inverse=True)
        together, apart = np.split(positions.reshape(-1, 2), [len(must_link)])
        _, groups = connected_components(_graph(together, len(numbers)), directed=False)
        links = Links(numbers, groups, apart)
        links._refuse_alike(groups, "they are one row, or must_link joins them")
        return links

    @property
    def n_groups(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    def rivalry(self) -> Rivalry:
        first_rows = self.numbers[np.unique(self.groups, return_index=True)[1]]
        return Rivalry.of(self.groups[self.apart], first_rows)

    def pins(self, codes: Ints) -> Ints:
        """Each group's cluster, from those that its rows are pinned to; -1 for none."""
        pins = np.full(self.n_groups, -1)
        np.maximum.at(pins, self.groups, codes)
        if (at_odds := (codes >= 0) & (codes != pins[self.groups])).any():
            group = self.groups[row := at_odds.argmax()]
            other = np.argmax((self.groups == group) & (codes == pins[group]))
            raise ValueError(
                f"must_link joins rows {self.numbers[row]} and {self.numbers[other]}, but their "
                "labels differ. Correct the links or the labels, or set pin=False."
            )
        self._refuse_alike(pins[self.groups], "labels pin them to one class")
        return pins

    def _refuse_alike(self, values: Ints, reason: str) -> None:
        left, right = values[self.apart].T
        if (alike := (left == right) & (left >= 0)).any():
            first, second = self.numbers[self.apart[alike.argmax()]]
            raise ValueError(
                f"cannot_link parts rows {first} and {second}, but {reason}. Remove what is wrong."
            )
