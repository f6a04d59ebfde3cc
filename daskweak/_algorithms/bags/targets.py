"""Concepts that are points: an instance shows one with P(x) = exp(−Σ s²(x − t)²).

Targets t and scales s travel together as θ (k, 2, d), for scaled instances.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr, expit

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.bags.concepts import ClassConcepts
from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._engine import Iterations
from daskweak._kernels.matrices import by_slabs
from daskweak._kernels.targets import LEAST_EXPONENT
from daskweak._types import Bools, Float64s, Matrix

# P(x) would underflow soon after. From here on the exponent grows only by its logarithm.
_FAR = 600
_LEAST_SLOPE = 1e-3


@stored("bumps")
@dataclass(frozen=True)
class Bumps:
    """P(x) for each of k targets, as functions (n, k) of a block of instances."""

    scaling: Scaling
    theta: Float64s

    def exponents(self, X: Matrix) -> Float64s:
        """−ln P(x)."""
        k, _, d = self.theta.shape
        return by_slabs(lambda slab: self.of_scaled(self.scaling(slab)), X, k, np.float64, k + d)

    def of_scaled(self, Z: Float64s) -> Float64s:
        points, squares = self.theta[:, 0], self.theta[:, 1] ** 2
        exponents = (Z * Z) @ squares.T
        exponents -= Z @ (2 * squares * points).T
        exponents += (squares * points**2).sum(axis=1) + LEAST_EXPONENT
        np.maximum(exponents, LEAST_EXPONENT / 2, out=exponents)
        far = exponents > _FAR
        exponents[far] = _FAR + np.log1p(exponents[far] - _FAR)
        return exponents

    def nearness(self, X: Matrix) -> Float64s:
        """ln P(x)."""
        return -self.exponents(X)

    def hazards(self, X: Matrix) -> Float64s:
        """−ln(1 − P(x)), which add up to a bag's −ln(1 − P(B))."""
        return complement(self.exponents(X))


def complement(exponents: Float64s) -> Float64s:
    """−ln(1 − p) from −ln p, accurate near either end."""
    small = exponents < 1e-3
    result = -np.log1p(-np.exp(-np.where(small, 1, exponents)))
    result[small] = -np.log(-np.expm1(-exponents[small]))
    return result


def log_odds(exponents: Float64s) -> Float64s:
    """ln(p / (1 − p)) from −ln p."""
    return complement(exponents) - exponents


class Calibration(NamedTuple):
    """The logistic curve, rising, that best predicts the bags' labels from one score of each."""

    slope: float
    intercept: float
    misfit: float  # its log loss, as a share of a constant's

    @staticmethod
    def of(scores: Float64s, positive: Bools, weights: Float64s) -> Calibration:
        """As in Platt's scaling the labels are smoothed, or separable bags would have no best."""
        totals = totals_by_class(positive, weights, 2)
        doubts, shares = 1 / (np.maximum(totals, 1) + 2), weights / totals.sum()
        truths = np.where(positive, 1 - doubts[1], doubts[0])
        middle = float(shares @ scores)
        spread = float(shares @ np.abs(scores - middle)) + LEAST_EXPONENT
        terms = np.stack([(scores - middle) / spread, np.ones(len(scores))])

        def loss(line: Float64s) -> tuple[float, Float64s]:
            odds = line @ terms
            value = shares @ (np.logaddexp(0, odds) - truths * odds)
            return value, terms @ (shares * (expit(odds) - truths))

        bounds = [(_LEAST_SLOPE, None), (None, None)]
        best = minimize(loss, np.array([1.0, 0.0]), jac=True, bounds=bounds)
        slope, intercept = best.x
        misfit = best.fun / entr(totals / totals.sum()).sum()
        return Calibration(slope / spread, intercept - slope * middle / spread, misfit)


class Target(NamedTuple):
    """What sets the positive bags apart."""

    theta: Float64s  # (2, d)
    of_instances: Calibration
    of_bags: Calibration | None  # for the noisy-or; otherwise a bag counts as its top instance
    loop: Iterations

    @property
    def misfit(self) -> float:
        return (self.of_bags or self.of_instances).misfit


@stored("targets")
@dataclass(frozen=True)
class Targets(ClassConcepts):
    """Calibrated log odds. A line is the slopes, then the intercepts: (2, k)."""

    bumps: Bumps
    instance_line: Float64s
    bag_line: Float64s | None
    negative: int | None

    @staticmethod
    def of(scaling: Scaling, found: Sequence[Target], negative: int | None) -> Targets:
        instance_line = np.array([target.of_instances[:2] for target in found]).T
        of_bags = [target.of_bags[:2] for target in found if target.of_bags]
        bumps = Bumps(scaling, np.array([target.theta for target in found]))
        return Targets(bumps, instance_line, np.array(of_bags).T if of_bags else None, negative)

    def in_user_units(self) -> tuple[Float64s, Float64s]:
        """The targets and the scales, (k, d) each, for instances as they came."""
        scaling, (points, scales) = self.bumps.scaling, self.bumps.theta.swapaxes(0, 1)
        varies = scaling.factors > 0
        shifts = np.divide(points, scaling.factors, out=np.zeros_like(points), where=varies)
        return scaling.origin + shifts, np.abs(scales) * scaling.factors

    def _scores(self, X: Matrix) -> Float64s:
        return self.instance_line[0] * log_odds(self.bumps.exponents(X)) + self.instance_line[1]

    def _pooled(self, bags: BagRows) -> Float64s:
        if self.bag_line is None:
            return super()._pooled(bags)
        return self.bag_line[0] * -log_odds(bags.sums(self.bumps.hazards)) + self.bag_line[1]
