"""Must-links and cannot-links between rows, and the clusters that honour them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from daskweak._kernels import coloring
from daskweak._types import Bools, Float64s, Ints

_REPAIR_STEPS_A_GROUP, _LEAST_REPAIR_STEPS = 200, 1_000_000
# Sweeps of belief propagation, and how far each attempt trusts the distances to the centres.
_GUESSES = (50, 2.0), (200, 0.5), (1000, 0.1)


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
        if former is None:
            coloring.improve(*problem, first := self._any_coloring(costs))
            return first
        fresh = coloring.greedy(*problem)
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

    def _any_coloring(self, costs: Float64s) -> Ints:
        n_steps, k = max(_REPAIR_STEPS_A_GROUP * len(costs), _LEAST_REPAIR_STEPS), costs.shape[1]
        for hints in self._hints(costs):
            colors = coloring.greedy(self.indptr, self.neighbors, hints)
            coloring.repair(self.indptr, self.neighbors, hints, colors, n_steps)
            if not (clashing := self._clashing(colors)).any():
                return colors
        verdict = "There is no way" if k <= 2 else "The search found no way"
        raise ValueError(
            f"{verdict} to honour every cannot_link with n_clusters={k}, around row "
            f"{self.rows[clashing][0]}. Raise n_clusters, or check the links and labels there."
        )

    def _hints(self, costs: Float64s) -> Iterator[Float64s]:
        """The costs. Then, as dense links leave few ways, guesses from the links as well."""
        yield costs
        if costs.shape[1] > 2:
            excess, allowed = costs - costs.min(axis=1, keepdims=True), np.isfinite(costs)
            usual = excess[allowed].mean() or 1
            for n_sweeps, trust in _GUESSES:
                priors = np.exp(-np.minimum(trust * excess / usual, 5)) * allowed
                chances = coloring.beliefs(self.indptr, self.neighbors, priors, n_sweeps)
                yield np.where(allowed, -np.log(chances + 1e-300), np.inf)


@dataclass(frozen=True)
class Links:
    """The rows that have a link, in groups that must-links hold together."""

    numbers: Ints  # ascending
    groups: Ints  # of each of these rows
    together: Ints  # (m, 2): the must-links, as positions in `numbers`
    apart: Ints  # the cannot-links

    @staticmethod
    def of(must_link: Ints, cannot_link: Ints) -> Links:
        numbers, positions = np.unique(np.vstack([must_link, cannot_link]), return_inverse=True)
        together, apart = np.split(positions.reshape(-1, 2), [len(must_link)])
        _, groups = connected_components(_graph(together, len(numbers)), directed=False)
        links = Links(numbers, groups, together, apart)
        links._refuse_alike(groups, "they are one row, or must_link joins them")
        return links

    @property
    def n_groups(self) -> int:
        return int(self.groups.max(initial=-1)) + 1

    def at_most(self, size: int, rng: Generator) -> Links:
        """So many links of each kind, drawn at random."""
        kinds = self.together, self.apart
        return Links.of(*(self.numbers[rng.permutation(pairs)[:size]] for pairs in kinds))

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
