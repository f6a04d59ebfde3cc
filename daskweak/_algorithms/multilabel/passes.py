"""The pass that evaluates the log loss of all labels, from one read of each row."""

from __future__ import annotations

from functools import partial
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from daskweak._algorithms.linear.hessian import HessianPlan, isotropic_inverse
from daskweak._algorithms.linear.objective import Objective
from daskweak._algorithms.linear.quasi_newton import Point, Solve
from daskweak._engine import Block, Rows
from daskweak._kernels.label_losses import log_losses, standardized
from daskweak._kernels.matrices import frozen, slabs
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Matrix

# The rows behind a Hessian only steer the search, so the draw needs no seed from the user.
_SEED = 1


class _Sums(NamedTuple):
    losses: Float64s  # (n_labels,)
    gradient: Float64s
    influences: Float64s  # the trace of each label's Hessian
    hessian: Float64s


class _Slab:
    """Rows in the units of θ. Centring would fill sparse ones, so θ goes to theirs instead."""

    def __init__(self, X: Matrix, objective: Objective) -> None:
        self._objective, self._is_dense = objective, isinstance(X, np.ndarray)
        origin, factors = objective.scaling.origin, objective.scaling.factors
        self._Z: Any
        if self._is_dense:
            self._Z, lengths = standardized(X, origin, factors)
        else:
            self._Z = X.astype(np.float64)
            lengths = self._Z.power(2) @ factors**2
        self.lengths = lengths + 1

    def scores(self, theta: Float64s) -> Float64s:
        slopes, intercepts = theta[:, :-1], self._objective.bias * theta[:, -1]
        if not self._is_dense:
            slopes, intercepts = self._objective.in_user_units(theta)
        return np.add(slopes @ self._Z.T, intercepts[:, None], order="C")

    def gradient(self, slopes: Float64s) -> Float64s:
        sums, totals = slopes @ self._Z, slopes.sum(axis=1, keepdims=True)
        if not self._is_dense:
            scaling = self._objective.scaling
            sums = (sums - totals * scaling.origin) * scaling.factors
        return np.hstack([sums, self._objective.bias * totals])


def _block_sums(
    block: Block, objective: Objective, theta: Float64s, plan: HessianPlan | None, cutoffs: Float64s
) -> _Sums:
    Y, weights, q = frozen(np.asarray(block.y)), block.weighted(np.ones(len(block))), len(theta)
    losses, gradient, influences = np.zeros(q), np.zeros(theta.shape), np.zeros(q)
    hessian = np.zeros(plan.shape if plan else 0)
    # Each slab of sparse rows pays for a whole gradient, so those must be long.
    width = theta.shape[1] + q if isinstance(block.X, np.ndarray) else q // 16 + 1
    for rows in slabs(len(block), width):
        X = block.X[rows]
        slab = _Slab(X, objective)
        scores = slab.scores(theta)
        own, slopes, curvatures = log_losses(scores, Y[rows], weights[rows], objective.costs)
        losses += own
        gradient += slab.gradient(slopes)
        influences += curvatures @ slab.lengths
        if plan is None:
            continue
        # Each label draws rows by their influence on it, so a rare one isn't missed.
        draws = row_uniforms(_SEED, block.start + rows.start, X.shape[0]) / slab.lengths
        chosen = curvatures > np.outer(cutoffs, draws)
        used = np.flatnonzero(chosen.any(axis=0))
        least = np.outer(cutoffs, 1 / slab.lengths[used])
        counted = np.maximum(curvatures[:, used], least) * chosen[:, used]
        scaling, bias = objective.scaling, objective.bias
        plan.add(hessian, X[used], scaling, bias, scores[:, used], weights[rows][used], counted)
    return _Sums(losses, gradient, influences, hessian)


class LabelPasses:
    """What `quasi_newton.minimize` takes, for an objective whose `costs` are (n_labels, 2)."""

    def __init__(self, rows: Rows, objective: Objective, influences: Float64s) -> None:
        self._rows, self._objective, self.influences = rows, objective, influences
        shape = len(influences), len(objective.penalties)
        self._plans = HessianPlan.options(rows.n_rows, *shape, False, rows.is_sparse)
        self._solves: list[Solve] = []
        self._age = 0

    def __call__(self, parts: Float64s) -> list[Point]:
        """One pass: each label's value at its own row of θ."""
        plan, penalties = self._due(), self._objective.penalties
        cutoffs = self.influences * (1 / plan.n_rows if plan and plan.is_sampled else 0)
        sums = self._rows.reduce(_block_sums, self._objective, parts[:, 0], plan, cutoffs)
        self.influences = sums.influences
        if plan is not None:
            self._solves, self._age = plan.inverses(sums.hessian, penalties), 0
        elif not self._solves:
            curvatures = sums.influences / len(penalties)
            self._solves = [isotropic_inverse(own, penalties) for own in curvatures]
        pulls = penalties * parts
        values = sums.losses + (pulls * parts).sum(axis=(1, 2)) / 2
        point = partial(Point, is_exact=plan is not None and plan.is_exact)
        gradients = sums.gradient[:, None] + pulls
        return list(map(point, parts, values.tolist(), gradients, cycle(self._solves)))

    def _due(self) -> HessianPlan | None:
        """Measure the Hessians again once the passes since the last time have cost as much."""
        self._age += 1
        if self._plans and self._age >= self._plans[0].cost(active=1):
            return self._plans[0]
        return self._plans[-1] if self._plans and not self._solves else None
