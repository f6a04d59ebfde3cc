"""Diverse Density (Maron and Lozano-Pérez, 1998) and EM-DD (Zhang and Goldman, 2001).

Both minimise the log loss of the bags' labels over a target and its scales. For the first,
P(B) = 1 − Π(1 − P(x)); for the second, P(B) = max P(x). The starts are instances of positive bags.
They climb side by side on a sample of bags, and the best one goes on with all bags.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from daskweak._algorithms.bags.bag_rows import BagRows, Pieces
from daskweak._algorithms.bags.bag_samples import BagSample, choose_bags, take_bags
from daskweak._algorithms.bags.targets import Bumps, Calibration, Target, complement, log_odds
from daskweak._algorithms.linear.quasi_newton import Point, minimize
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._algorithms.standardizing import Scaling
from daskweak._engine import Block, Iterations, sample_size, take
from daskweak._kernels import segments
from daskweak._kernels.matrices import by_slabs, slabs
from daskweak._kernels.scans import row_uniforms
from daskweak._kernels.targets import chosen_loss
from daskweak._types import Bools, Float64s, Ints

_SAMPLE_ROWS = 2**15
# Instances that are considered as starts: those of whole bags, and the strangest of others.
_CANDIDATES, _STRANGE_CANDIDATES = 256, 64
# The next E step changes the problem anyway.
_M_STEPS = 30
# The gain of a round can only be told from the M step's error if that is much smaller.
_M_TOL_SHARE = 0.1
_SHORTEST_STEP, _ROUNDING = 1 / 16, 1e-12

Loss = Callable[[Float64s], tuple[Float64s, Float64s]]
"""From θ (k, 2, d), each target's loss (k,) and its gradient."""


class Labelled(NamedTuple):
    bags: BagRows
    positive: Bools
    weights: Float64s

    @property
    def shares(self) -> Float64s:
        return self.weights / self.weights.sum()

    @property
    def relative(self) -> Float64s:
        """Weights with which a constant P(B) has the loss 1 at best."""
        return self.shares / entr(totals_by_class(self.positive, self.shares, 2)).sum()


@dataclass(frozen=True)
class Search(ABC):
    """Finds targets in the same instances, for any choice of positive bags."""

    bags: BagRows
    weights: Float64s
    scaling: Scaling
    n_init: int
    max_iter: int
    tol: float
    seed: int

    def learn(self, positive: Bools) -> Target:
        everything = Labelled(self.bags, positive, self.weights)
        theta = self._best_start(positive)
        loop = Iterations(type(self).__name__, self.max_iter)
        return self._finish(everything, theta, loop)

    @abstractmethod
    def _climb(
        self, data: Labelled, theta: Float64s, loop: Iterations
    ) -> tuple[Float64s, Float64s]:
        """A local optimum for each start, and its loss."""

    @abstractmethod
    def _finish(self, data: Labelled, theta: Float64s, loop: Iterations) -> Target:
        """Climb from one start, and calibrate the result."""

    def _best_start(self, positive: Bools) -> Float64s:
        n_rows = sample_size(self.bags.rows, _SAMPLE_ROWS)
        classes = np.where(self.weights > 0, positive, -1)
        numbers = choose_bags(self.bags.sizes, n_rows, self.seed, classes)
        samples = [take_bags(self.bags, numbers, n_rows, self.seed)]
        if (samples[0].sizes < self.bags.sizes[numbers]).any():
            # Thinning a bag at random may have lost its few telling instances.
            strangeness = self.scaling.squared_lengths
            samples.append(take_bags(self.bags, numbers, n_rows, self.seed, strangeness))
        found = []
        for sample in samples:
            few = Labelled(sample.bag_rows(), positive[numbers], self.weights[numbers])
            loop = Iterations(f"{type(self).__name__}'s starts", self.max_iter)
            found.append(self._climb(few, self._starts(sample, few), loop))
        theta, losses = map(np.concatenate, zip(*found, strict=True))
        return theta[[losses.argmin()]]

    def _starts(self, sample: BagSample, few: Labelled) -> Float64s:
        """The candidates to which positive bags come nearer than the others most clearly."""
        points = self.scaling(sample.X[self._candidates(sample, few.positive)])
        varies = self.scaling.factors > 0
        theta = np.stack([points, np.ones_like(points) * varies / np.sqrt(len(varies))], axis=1)
        nearest = few.bags.minima(Bumps(self.scaling, theta).exponents, len(theta))
        gaps = np.sqrt(nearest) - few.shares @ np.sqrt(nearest)
        spreads = np.sqrt(few.shares @ gaps**2) + 1e-6
        # Rounded, so that copies of an instance are ranked by their order and not by rounding.
        correlations = np.round((few.shares * few.positive) @ gaps / spreads, 9)
        best = np.argsort(correlations, kind="stable")[: self.n_init]
        # P(x) starts at 1/e for a typical bag's nearest instance, whatever the bags' size.
        typical = np.maximum(np.median(nearest[:, best], axis=0), nearest[:, best].mean(axis=0) / 2)
        theta[best, 1] /= np.sqrt(typical)[:, None]
        return theta[best]

    def _candidates(self, sample: BagSample, positive: Bools) -> Ints:
        order = np.argsort(row_uniforms(self.seed + 1, 0, len(sample)))
        order = order[positive[order]]
        wanted = max(_CANDIDATES, self.n_init)
        enough = order[: np.searchsorted(sample.sizes[order].cumsum(), wanted) + 1]
        rows = np.concatenate([np.arange(*sample.offsets[bag : bag + 2]) for bag in enough])
        strangest = segments.argmax(self.scaling.squared_lengths(sample.X)[:, None], sample.offsets)
        return np.union1d(rows[:wanted], strangest[order[:_STRANGE_CANDIDATES], 0])

    def _descend(self, loss: Loss, theta: Float64s, loop: Iterations, tol: float) -> Float64s:
        """L-BFGS from every start, with one call of `loss` a step for all of them."""
        # A target moves in steps of about 1, and a scale in steps of about 1/√d.
        root = np.sqrt(np.count_nonzero(self.scaling.factors) or 1)
        solve = partial(np.multiply, np.array([[root], [1 / root]]))

        def evaluate(theta: Float64s) -> list[Point]:
            losses, gradients = loss(theta)
            # With 1 added, `tol` still has a meaning where the loss falls towards 0.
            return list(map(Point, theta, 1 + losses, gradients, repeat(solve), repeat(False)))

        return minimize(evaluate, theta, loop, tol)


class DiverseDensity(Search):
    def _climb(
        self, data: Labelled, theta: Float64s, loop: Iterations
    ) -> tuple[Float64s, Float64s]:
        loss = partial(noisy_or_loss, data, self.scaling)
        theta = self._descend(loss, theta, loop, self.tol)
        return theta, loss(theta)[0]

    def _finish(self, data: Labelled, theta: Float64s, loop: Iterations) -> Target:
        theta = self._descend(partial(noisy_or_loss, data, self.scaling), theta, loop, self.tol)
        loop.history = [value - 1 for value in loop.history]
        bumps, labels = Bumps(self.scaling, theta), (data.positive, data.weights)
        of_instances = Calibration.of(log_odds(data.bags.minima(bumps.exponents)[:, 0]), *labels)
        of_bags = Calibration.of(-log_odds(data.bags.sums(bumps.hazards)[:, 0]), *labels)
        return Target(theta[0], of_instances, of_bags, loop)


def noisy_or_loss(data: Labelled, scaling: Scaling, theta: Float64s) -> tuple[Float64s, Float64s]:
    """Two passes: for P(B), then for the gradient."""
    bags, positive, bumps = data.bags, data.positive[:, None], Bumps(scaling, theta)
    hazards = bags.sums(bumps.hazards)
    losses = data.relative @ np.where(positive, complement(hazards), hazards)
    # The loss's slope in an instance's exponent is its odds, times this for its bag.
    factors = np.where(positive, np.exp(log_odds(hazards)), -1) * data.relative[:, None]
    zeroth, first, second = bags.rows.reduce(_moments, bags.pieces, bags.each(factors), bumps)
    points, scales = theta[:, 0], theta[:, 1]
    by_points = -2 * scales**2 * (first - points * zeroth)
    by_scales = 2 * scales * (second - 2 * points * first + points**2 * zeroth)
    return losses, np.stack([by_points, by_scales], axis=1)


def _moments(block: Block, pieces: Pieces, factors: Float64s, bumps: Bumps) -> tuple[Float64s, ...]:
    """Σ slope · (1, z, z²) over the instances, for each target."""
    k, _, d = bumps.theta.shape
    zeroth, first, second = np.zeros((k, 1)), np.zeros((k, d)), np.zeros((k, d))
    owners = pieces.spread(np.arange(len(factors)))
    for slab in slabs(len(block), k + d):
        Z = bumps.scaling(block.X[slab])
        slopes = (factors[owners[slab]] / np.expm1(bumps.of_scaled(Z))).T
        zeroth += slopes.sum(axis=1, keepdims=True)
        first += slopes @ Z
        second += slopes @ (Z * Z)
    return zeroth, first, second


class _Choice(NamedTuple):
    """The result of an E step, for each start."""

    theta: Float64s
    losses: Float64s
    nearness: Float64s  # ln P(B), (k, n_bags)
    rows: Ints  # of the instances that have it


class EMDD(Search):
    def _climb(
        self, data: Labelled, theta: Float64s, loop: Iterations
    ) -> tuple[Float64s, Float64s]:
        return self._alternate(data, theta, loop)[:2]

    def _finish(self, data: Labelled, theta: Float64s, loop: Iterations) -> Target:
        best = self._alternate(data, theta, loop)
        scores = log_odds(-best.nearness[0])
        return Target(
            best.theta[0], Calibration.of(scores, data.positive, data.weights), None, loop
        )

    def _alternate(self, data: Labelled, theta: Float64s, loop: Iterations) -> _Choice:
        """A round is a pass that fetches the chosen instances, and one that chooses again.

        An M step overlooks a negative bag's other instances, so it can raise the loss. It is then
        halved.
        """
        best, steps = self._choose(data, theta), np.ones(len(theta))
        aims, going = self._maximize(data, best.theta, best.rows), np.ones(len(theta), bool)
        for _ in loop:
            found = self._choose(data, best.theta + steps[:, None, None] * (aims - best.theta))
            gains = best.losses - found.losses
            moved = going & (gains > _ROUNDING)
            for kept, new in zip(best, found, strict=True):
                kept[moved] = new[moved]
            steps[~moved] /= 2
            going &= np.where(moved, gains > self.tol, gains < -self.tol) & (
                steps >= _SHORTEST_STEP
            )
            loop.record(best.losses.sum(), not going.any())
            if (due := going & moved).any() and not loop.done:
                aims[due] = self._maximize(data, best.theta[due], best.rows[due])
        return best

    def _choose(self, data: Labelled, theta: Float64s) -> _Choice:
        nearness, rows = data.bags.peaks(Bumps(self.scaling, theta).nearness)
        losses = np.where(data.positive[:, None], -nearness, complement(-nearness))
        return _Choice(theta.copy(), data.relative @ losses, nearness.T, rows.T)

    def _maximize(self, data: Labelled, theta: Float64s, rows: Ints) -> Float64s:
        numbers, chosen = np.unique(rows, return_inverse=True)
        X = take(data.bags.rows, numbers).X
        Z = by_slabs(self.scaling, X, X.shape[1], X.dtype, X.shape[1])
        chosen = np.ascontiguousarray(chosen.reshape(rows.shape))
        loss = partial(chosen_loss, Z, chosen, data.positive, data.relative)
        loop = Iterations("EMDD's M step", _M_STEPS)
        return self._descend(loss, theta, loop, self.tol * _M_TOL_SHARE)
