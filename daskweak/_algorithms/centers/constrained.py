"""Lloyd's algorithm when some rows are not free to join their nearest centre.

Rows that share a cluster whatever happens (a pinned class, a chain of must-links) act as one heavy
point at their mean. The client assigns those groups; the passes are k-means' own, over the rest.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.centers.assignment import Totals
from daskweak._algorithms.centers.links import Links, Rivalry
from daskweak._algorithms.centers.lloyd import Lloyd, Run
from daskweak._engine import Block, Iterations, Rows, Scratch, scratch_for, stack, take
from daskweak._engine.blocks import add
from daskweak._kernels.indicators import indicator
from daskweak._kernels.matrices import dense, squared_norms, sums_by
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Ints, Matrix

# Rows of no weight still say where their group lies.
_NO_WEIGHT = 1e-100


class Groups(NamedTuple):
    means: Matrix  # float64
    weights: Float64s

    @staticmethod
    def of(X: Matrix, weights: Float64s, keys: Ints, n_keys: int) -> Groups:
        weights = np.maximum(weights, _NO_WEIGHT)
        totals = sums_by(keys, weights, n_keys)
        return Groups(indicator(keys, n_keys, weights / totals[keys]) @ X, totals)

    def joined(self, other: Groups) -> Groups:
        return Groups(stack(self.means, other.means), np.append(self.weights, other.weights))


def _block_classes(block: Block, k: int) -> Groups:
    rows, weights = np.flatnonzero(np.asarray(block.y) >= 0), block.weighted(np.ones(len(block)))
    return Groups.of(block.X[rows], weights[rows], np.asarray(block.y)[rows], k)


def _pooled(left: Groups, right: Groups) -> Groups:
    keys = np.arange(len(left.weights))
    both = left.joined(right)
    present = np.flatnonzero(both.weights)
    return Groups.of(both.means[present], both.weights[present], present % len(keys), len(keys))


class Classes(NamedTuple):
    """The labelled rows."""

    groups: Groups
    clusters: Ints  # of each group

    @staticmethod
    def of(rows: Rows, k: int) -> Classes:
        """One pass, over rows whose y is one of k clusters, or -1."""
        means, weights = rows.reduce(_block_classes, k, merge=_pooled)
        clusters = np.flatnonzero(weights)
        return Classes(Groups(means[clusters], weights[clusters]), clusters)


@dataclass(frozen=True)
class Bound:
    """Which rows aren't free, as functions of a block."""

    linked: Ints  # row numbers, ascending
    pin: bool  # whether labelled rows are bound too

    def free_weights(self, block: Block) -> Float64s:
        weights = block.weighted(np.ones(len(block)))
        weights[self.linked[self._within(block)] - block.start] = 0
        return weights * (np.asarray(block.y) < 0) if self.pin else weights

    def overrule(self, block: Block, nearest: Ints, of_linked: Ints) -> Ints:
        """The block's clusters, from its rows' nearest centres and the linked rows' clusters."""
        labels, here = nearest.copy(), self._within(block)
        if self.pin:
            np.copyto(labels, codes := np.asarray(block.y), where=codes >= 0)
        labels[self.linked[here] - block.start] = of_linked[here]
        return labels

    def _within(self, block: Block) -> slice:
        return slice(*self.linked.searchsorted([block.start, block.start + len(block)]))


@dataclass(frozen=True)
class Constraints:
    """The groups of `links`, and after them any pinned classes."""

    bound: Bound
    links: Links
    groups: Groups
    pins: Ints  # each group's cluster, or -1
    rivalry: Rivalry

    @staticmethod
    def of(rows: Rows, links: Links, pinned: Classes | None = None) -> Constraints:
        """One pass, which fetches the linked rows."""
        linked = take(rows, links.numbers)
        codes = np.full(len(linked), -1) if pinned is None else np.asarray(linked.y)
        # A pinned row's weight is with its class.
        groups = Groups.of(linked.X, linked.weights * (codes < 0), links.groups, links.n_groups)
        pins = links.pins(codes)
        if pinned is not None:
            groups, pins = groups.joined(pinned.groups), np.append(pins, pinned.clusters)
        bound = Bound(links.numbers, pinned is not None)
        return Constraints(bound, links, groups, pins, links.rivalry())

    def assign(self, centers: Float64s, former: Ints | None) -> Ints:
        """Each group's cluster, no worse for these centres than its `former` one."""
        prototypes, (means, weights) = Prototypes(centers, np.float64), self.groups
        clusters = np.where(self.pins < 0, prototypes.labels(means), self.pins)
        if len(rivals := self.rivalry.groups):
            costs = weights[rivals, None] * prototypes.squared_distances(means[rivals])
            pins = self.pins[rivals, None]
            costs[(pins >= 0) & (pins != np.arange(len(centers)))] = np.inf
            start = None if former is None else former[rivals]
            clusters[rivals] = self.rivalry.clusters(costs, start)
        return clusters

    def totals(self, clusters: Ints, origin: Float64s, k: int) -> Totals:
        means, weights = self.groups
        offsets = means - origin if isinstance(means, np.ndarray) else means  # sparse: origin is 0
        sums = dense(indicator(clusters, k, weights) @ offsets).astype(np.float64, copy=False)
        return Totals(sums, sums_by(clusters, weights, k), float(weights @ squared_norms(offsets)))


class ConstrainedLloyd(Lloyd):
    """Make one with `constrained_lloyd`. `labels` are the nearest centres, for `Bound.overrule`."""

    def __init__(self, free: Rows, scratch: Scratch, constraints: Constraints) -> None:
        super().__init__(free, scratch, spherical=False)
        self._constraints, self._clusters = constraints, dict[int, Ints]()

    def totals(self, runs: Sequence[Run]) -> Sequence[Totals]:
        bound = [
            self._constraints.totals(self.assign(run), run.origin, len(run.centers)) for run in runs
        ]
        return list(map(add, super().totals(runs), bound))

    def assign(self, run: Run) -> Ints:
        """Each group's cluster, for the run's present centres."""
        former = self._clusters.get(run.number)
        self._clusters[run.number] = clusters = self._constraints.assign(run.centers, former)
        return clusters


def _reweighted(block: Block, weights: Float64s) -> Block:
    return replace(block, weights=weights)


@contextmanager
def constrained_lloyd(
    rows: Rows, bound: Bound, constraints: Constraints
) -> Iterator[ConstrainedLloyd]:
    """With the `bound` among `rows` left out of the passes."""
    weights = rows.map(bound.free_weights)
    weights = weights.hold() if rows.reserve(8 * rows.n_rows) else weights
    with scratch_for(rows) as scratch:
        yield ConstrainedLloyd(rows.of(rows.map(_reweighted, weights)), scratch, constraints)


@dataclass(frozen=True)
class Labeller:
    """The clusters of a block of the training rows."""

    centers: Floats
    bound: Bound
    of_linked: Ints

    def __call__(self, block: Block) -> Ints:
        nearest = Prototypes(self.centers, block.X.dtype).labels(block.X)
        return self.bound.overrule(block, nearest, self.of_linked)

    def measure(self, block: Block, nearest: Ints) -> tuple[float, Float64s]:
        """The squared error, and the clusters' weights."""
        labels = self.bound.overrule(block, nearest, self.of_linked)
        errors = Prototypes(self.centers, block.X.dtype).errors(block.X, labels)
        weights = block.weighted(np.ones(len(block)))
        return float(weights @ errors), sums_by(labels, weights, len(self.centers))


class Solution(NamedTuple):
    labeller: Labeller
    inertia: float
    weights: Float64s
    loop: Iterations


def solve(
    rows: Rows, constraints: Constraints, start: Float64s, max_iter: int, tol: float
) -> Solution:
    """One pass for each iteration, and one for the inertia."""
    with constrained_lloyd(rows, constraints.bound, constraints) as solver:
        run = solver.start(start, max_iter, momentum=tol > 0)
        solver.converge([run], tol)
        centers = run.centers.astype(rows.dtype)
        run.centers = centers.astype(np.float64)
        of_linked = solver.assign(run)[constraints.links.groups]
        labeller = Labeller(centers, constraints.bound, of_linked)
        return Solution(labeller, *rows.reduce(labeller.measure, solver.labels(run)), run.loop)
