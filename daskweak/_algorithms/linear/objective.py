"""What a linear classifier minimises, and the pass that evaluates it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import cycle, repeat
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from daskweak._algorithms.linear.hessian import HessianPlan, isotropic_inverse
from daskweak._algorithms.linear.quasi_newton import Point, Solve
from daskweak._algorithms.standardizing import Scaling
from daskweak._engine import Block, Rows
from daskweak._kernels import losses
from daskweak._kernels.linear import gradient_dense, gradient_sparse
from daskweak._kernels.matrices import slabs
from daskweak._kernels.scans import row_uniforms
from daskweak._types import Float64s, Ints

LOSSES = {"log": losses.LOG, "squared_hinge": losses.SQUARED_HINGE}
CORRECTIONS = ("forward", "backward")

# The rows behind a Hessian only steer the search, so the draw needs no seed from the user.
_SEED = 1
# A Hessian that keeps the classes apart saves several times the passes that it costs.
_EAGERNESS = 2
# While its trace holds this still, a sampled Hessian is good for a few more passes.
_STEADY, _STEADY_PASSES = 0.03, 4
_ROUNDING, _LEAST_INFORMATION = 1e-12, 0.02


def log_chances(chances: Float64s) -> Float64s:
    """Finite even for 0, so that they can be subtracted."""
    return np.log(np.maximum(chances, np.finfo(float).tiny), order="C")


@dataclass(frozen=True)
class Objective:
    """½ Σ penalties · θ² + Σ w · costs[y] · loss(θ z, y), over θ (n_scores, d + 1).

    z is a row after `scaling`, then the intercept's 1 (or 0 for none). Whatever the user
    penalises, θ is in these units, where the problem is well scaled.
    """

    loss: int
    costs: Float64s  # (n_classes,): C times each class's weight
    scaling: Scaling
    bias: float
    penalties: Float64s  # (d + 1,)
    table: Float64s = field(default_factory=lambda: np.empty((0, 0)))  # see `corrected`

    @staticmethod
    def of(
        loss: str,
        costs: Float64s,
        scaling: Scaling,
        *,
        standardize: bool,
        fit_intercept: bool,
        rarity: Float64s | float = 1.0,
    ) -> Objective:
        """Penalise the coefficients of standardised columns, times `rarity`, or else the user's."""
        factors = scaling.factors
        penalties = np.where(standardize | (factors == 0), rarity, factors**2)
        penalties = np.append(penalties, float(not fit_intercept))
        return Objective(LOSSES[loss], costs, scaling, float(fit_intercept), penalties)

    def times(self, factor: Float64s | float) -> Objective:
        """With C multiplied by one factor, or by one for each class."""
        return replace(self, costs=factor * self.costs)

    def corrected(self, correction: str, transitions: Float64s) -> Objective:
        """This log loss, for labels that show class a as b with the chance transitions[a, b]."""
        identity = np.eye(len(transitions))
        if np.array_equal(transitions, identity):
            return self
        # The noise can explain all of a class's labels away, and a free intercept would then fall
        # for ever. This penalty is as strong as a few rows.
        bounded = replace(self, penalties=np.append(self.penalties[:-1], self.costs.mean()))
        if correction == "forward":
            return replace(bounded, loss=losses.FORWARD, table=log_chances(transitions))
        tilts = np.ascontiguousarray((identity - np.linalg.inv(transitions)).T)
        return replace(bounded, loss=losses.BACKWARD, table=tilts)

    @property
    def shape(self) -> tuple[int, int]:
        n_classes = len(self.costs)
        return 1 if n_classes == 2 else n_classes, len(self.penalties)

    @property
    def is_softmax(self) -> bool:
        return self.loss != losses.SQUARED_HINGE and len(self.costs) > 2

    @property
    def is_unbounded(self) -> bool:
        """Whether only the penalty may keep it from falling for ever."""
        return self.loss == losses.BACKWARD

    @property
    def n_problems(self) -> int:
        """One class against the rest is a problem of its own; the softmax ties them into one."""
        return 1 if self.is_softmax else self.shape[0]

    def in_user_units(self, theta: Float64s) -> tuple[Float64s, Float64s]:
        """Coefficients (n_scores, d) and intercepts (n_scores,) for rows as they came."""
        coefficients = theta[:, :-1] * self.scaling.factors
        return coefficients, self.bias * theta[:, -1] - coefficients @ self.scaling.origin


class _Sums(NamedTuple):
    losses: Float64s  # (n_scores,)
    gradient: Float64s
    influence: float  # the trace of the loss's Hessian
    n_active: int  # rows that have any
    hessian: Float64s | float  # 0 unless asked for


def _block_sums(
    block: Block, objective: Objective, theta: Float64s, plan: HessianPlan | None, cutoff: float
) -> _Sums:
    X, y, scaling = block.X, np.array(block.y, np.int32), objective.scaling
    weights, influence = block.weighted(objective.costs.take(y)), np.zeros(len(block))
    model = scaling.origin, scaling.factors, objective.bias, objective.loss, objective.table, theta
    if isinstance(X, np.ndarray):
        totals, gradient = gradient_dense(X, y, weights, *model, influence)
    else:
        totals, gradient = gradient_sparse(
            X.data, X.indices, X.indptr, y, weights, *model, influence
        )
    sums = _Sums(totals, gradient, influence.sum(), int(np.count_nonzero(influence)), 0.0)
    if plan is None:
        return sums

    # A row's chance follows its influence, so rare columns and rare classes are not missed.
    chosen = np.flatnonzero(influence > cutoff * row_uniforms(_SEED, block.start, len(block)))
    weights = weights[chosen] * np.maximum(cutoff / influence[chosen], 1)
    hessian = _block_hessian(block, chosen, y[chosen], weights, objective, theta, plan)
    return sums._replace(hessian=hessian)


def _block_hessian(
    block: Block,
    chosen: Ints,
    y: Ints,
    weights: Float64s,
    objective: Objective,
    theta: Float64s,
    plan: HessianPlan,
) -> Float64s:
    coefficients, intercepts = objective.in_user_units(theta)
    hessian = np.zeros(plan.shape)
    for slab in slabs(len(chosen), plan.scratch_width):
        X = block.X[chosen[slab]]
        scores = np.ascontiguousarray(coefficients @ X.T + intercepts[:, None])
        slopes, curvatures = np.empty_like(scores), np.empty_like(scores)
        counts, unused = weights[slab], np.zeros(len(scores))
        if objective.loss == losses.FORWARD:
            counts = counts * _information_left(np.exp(objective.table), scores)
        losses.differentiate(
            objective.loss, objective.table, scores, y[slab], counts, slopes, curvatures, unused
        )
        plan.add(hessian, X, objective.scaling, objective.bias, scores, counts, curvatures)
    return hessian


def _information_left(transitions: Float64s, scores: Float64s) -> Float64s:
    """The share of each row's Fisher information (its trace) that the noise leaves.

    The forward loss is not convex. The log loss's Hessian times this is, and is close to its mean.
    """
    q = softmax(scores if len(scores) > 1 else np.vstack([np.zeros_like(scores), scores]), axis=0)
    seen, squares = transitions.T @ q, q * q
    purity = squares.sum(axis=0)
    informed = ((transitions**2).T @ squares / (seen + _ROUNDING)).sum(axis=0)
    return np.clip((informed - purity) / (1 - purity + _ROUNDING), _LEAST_INFORMATION, 1)


class Passes:
    """An objective on these rows, as the function that `quasi_newton.minimize` takes.

    `influence` is the trace of the Hessian, as last seen: it sets each row's chance to be in the
    next one, which so needs no pass of its own.
    """

    def __init__(self, rows: Rows, objective: Objective, influence: float) -> None:
        self._rows, self._objective, self.influence = rows, objective, influence
        self._plans = HessianPlan.options(
            rows.n_rows, *objective.shape, objective.is_softmax, rows.is_sparse
        )
        self._solves: list[Solve] = []
        self._age, self._active, self._is_steady = 0, 1.0, False

    def __call__(self, parts: Float64s) -> list[Point]:
        """One pass: each problem's value at its part of θ."""
        objective, plan = self._objective, self._due()
        cutoff = self.influence / plan.n_rows if plan and plan.is_sampled else 0.0
        sums = self._rows.reduce(
            _block_sums, objective, parts.reshape(objective.shape), plan, cutoff
        )
        self._note_curvature(sums, plan)
        pulls = objective.penalties * parts
        values = sums.losses.reshape(len(parts), -1).sum(axis=1) + (pulls * parts).sum((1, 2)) / 2
        gradients = sums.gradient.reshape(parts.shape) + pulls
        exact = repeat(plan is not None and plan.is_exact and objective.loss != losses.FORWARD)
        return list(map(Point, parts, values.tolist(), gradients, cycle(self._solves), exact))

    def _note_curvature(self, sums: _Sums, plan: HessianPlan | None) -> None:
        self._is_steady = abs(sums.influence - self.influence) < _STEADY * self.influence
        self.influence = sums.influence or self.influence
        self._active = sums.n_active / self._rows.n_rows
        penalties = self._objective.penalties
        if plan is not None:
            solves, self._age = plan.inverses(np.asarray(sums.hessian), penalties), 0
        elif not self._solves:
            solves = [isotropic_inverse(self.influence / sums.gradient.size, penalties)]
        else:
            return
        self._solves = [partial(_centered, solves[0])] if self._objective.is_softmax else solves

    def _due(self) -> HessianPlan | None:
        """Measure the Hessian again once the passes since the last time have cost about as much.

        So an easy problem never pays for the full one, and a hard one wastes little without it.
        """
        self._age += 1
        if not self._plans:
            return None
        fullest, cheapest = self._plans[0], self._plans[-1]
        if self._is_steady and self._age < _STEADY_PASSES and fullest.is_sampled:
            return None
        eagerness = 1 if fullest.form == "shared" else _EAGERNESS
        if self._age * eagerness >= fullest.cost(self._active):
            return fullest
        return None if self._solves else cheapest


def _centered(solve: Solve, gradient: Float64s) -> Float64s:
    """The softmax ignores what all classes have in common, and the optimum has none of it."""
    step = solve(gradient - gradient.mean(axis=0))
    return step - step.mean(axis=0)
