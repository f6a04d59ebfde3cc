"""MI-SVM and mi-SVM (Andrews, Tsochantaridis and Hofmann, 2002), with the squared hinge.

Both alternate between the best linear model for the instances' labels and the best labels for the
model. Neither step can raise the objective, and rounds stop when it hardly falls, so they can't
cycle.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from daskweak._algorithms.bags.bag_rows import BagRows, Pieces
from daskweak._algorithms.bags.concepts import CLEAR_GAP
from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.objective import Objective
from daskweak._algorithms.linear.solver import LinearModel, Solution, totals_by_class
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Block, Iterations, Rows
from daskweak._types import Bools, Float64s, Ints, Matrix

FORMULATIONS = ("bag", "instance")

# A fit that leaves this much of the loss unexplained may have missed a rare concept.
_POOR_FIT = 0.5
_SOLVER_STEPS = 1000
# The gain of a round can only be told from the solver's error if that is much smaller.
_SOLVER_TOL_SHARE = 1e-3


class Concept(NamedTuple):
    """What sets the positive bags apart: one of their instances scores above 0."""

    model: LinearModel
    misfit: float  # the loss on the bags' top scores, as a share of a constant model's
    loop: Iterations


@dataclass(frozen=True)
class Learner:
    """Finds concepts in the same instances, for any choice of positive bags."""

    bags: BagRows
    objective: Objective
    is_rbf: bool
    formulation: str
    max_iter: int
    tol: float

    @staticmethod
    def on(
        bags: BagRows,
        weights: Float64s,
        *,
        is_rbf: bool,
        standardize: bool,
        C: float,
        formulation: str,
        max_iter: int,
        tol: float,
    ) -> Learner:
        """One pass. `bags` holds instances, which may be standardised, or their RBF features."""
        scaling = bags.weighted(weights).reduce(ColumnMoments.of).scaling()
        standardize = standardize and not is_rbf
        # As if the instances had a mean squared length of 1, so C means the same for both kernels.
        cost = C / (np.count_nonzero(scaling.factors) or 1) if standardize else C
        objective = Objective.of(
            "squared_hinge", cost * np.ones(2), scaling, standardize=standardize, fit_intercept=True
        )
        return Learner(bags, objective, is_rbf, formulation, max_iter, tol)

    def learn(self, positive: Bools, weights: Float64s) -> Concept:
        """Start from the bags' labels; if that finds nothing, from their strangest instances."""
        solution = self._start(positive, weights)
        model = self._model(solution)
        # Most instances of a positive bag may be negative, so only the top scores can place 0.
        peaks, witnesses = self._peaks(model.scores)
        model = _shifted(model, _best_shift(peaks, positive, weights))
        concept = self._alternate(solution, model, witnesses, positive, weights)
        if concept.misfit < _POOR_FIT:
            return concept
        # One instance in a thousand hardly moves its bag's mean, which is all that the start sees.
        _, outliers = self._peaks(self._strangeness)
        retry = self._alternate(solution, _shifted(model, -np.inf), outliers, positive, weights)
        return retry if retry.misfit <= concept.misfit - CLEAR_GAP else concept

    def _alternate(
        self,
        solution: Solution,
        model: LinearModel,
        witnesses: Ints,
        positive: Bools,
        weights: Float64s,
    ) -> Concept:
        """Each round is a solve from the last one's solution, then a pass for the witnesses."""
        loop = Iterations("MISVM", self.max_iter)
        for _ in loop:
            last = loop.history[-1] if loop.history else np.inf
            solution = self._solve(self._labelled(model, witnesses, positive, weights), solution)
            model = self._model(solution)
            peaks, witnesses = self._peaks(model.scores)
            loop.record(solution.value, last - solution.value <= self.tol * solution.value)
        # The rounds charge a negative bag for every instance, which would leave large bags' top
        # scores, and so the positive ones, too low.
        shift = _best_shift(peaks, positive, weights)
        return Concept(_shifted(model, shift), _misfit(peaks + shift, positive, weights), loop)

    def _start(self, positive: Bools, weights: Float64s) -> Solution:
        """The model for instances that have their bag's label and share its weight."""
        bags = self.bags
        rows = bags.relabel(_inherited, bags.each(positive), bags.each(weights / bags.sizes))
        rows = replace(rows, total_weight=float(weights.sum()))
        start = solver.cold_start(rows, self.objective, totals_by_class(positive, weights, 2))
        solution = self._solve(rows, start)
        # From now on every instance has its bag's whole weight.
        return solution._replace(influence=solution.influence * bags.sizes.mean())

    def _labelled(
        self, model: LinearModel, witnesses: Ints, positive: Bools, weights: Float64s
    ) -> Rows:
        per_bag = map(self.bags.each, (positive, weights, witnesses))
        if self.formulation == "bag":
            return self.bags.relabel(_witnesses_only, *per_bag)
        return self.bags.relabel(_labelled_by_sign, *per_bag, model)

    def _solve(self, rows: Rows, start: Solution) -> Solution:
        loop = Iterations("MISVM's linear model", _SOLVER_STEPS)
        return solver.solve(rows, self.objective, start, loop, self.tol * _SOLVER_TOL_SHARE)

    @property
    def _strangeness(self) -> Callable[[Matrix], Float64s]:
        """A score that grows with the distance from the mean instance."""
        scaling = self.objective.scaling
        if not self.is_rbf:
            return scaling.squared_lengths
        # In the kernel's space all instances have length 1, but not so their Nyström features.
        return LinearModel(-scaling.origin[None], np.zeros(1)).scores

    def _model(self, solution: Solution) -> LinearModel:
        return LinearModel(*self.objective.in_user_units(solution.theta))

    def _peaks(self, score: Callable[[Matrix], Float64s]) -> tuple[Float64s, Ints]:
        scores, rows = self.bags.peaks(score)
        return scores[:, 0], rows[:, 0]


def _slacks(scores: Float64s, positive: Bools) -> Float64s:
    """Signed: how far each score is from the right side of its margin."""
    return np.where(positive, np.minimum(scores - 1, 0), np.maximum(scores + 1, 0))


def _misfit(peaks: Float64s, positive: Bools, weights: Float64s) -> float:
    totals = totals_by_class(positive, weights, 2)
    of_constant = 4 * totals.prod() / totals.sum()
    return float(weights @ _slacks(peaks, positive) ** 2 / of_constant)


def _best_shift(peaks: Float64s, positive: Bools, weights: Float64s) -> float:
    """The change of intercept with the least squared hinge loss on the bags' top scores."""
    lowest, highest = peaks[positive & (weights > 0)].min(), peaks[~positive & (weights > 0)].max()
    if lowest - highest >= 2:
        return float(-(lowest + highest) / 2)
    return float(
        brentq(lambda shift: weights @ _slacks(peaks + shift, positive), -highest - 2, 2 - lowest)
    )


def _shifted(model: LinearModel, shift: float) -> LinearModel:
    return replace(model, intercepts=model.intercepts + shift)


def _inherited(block: Block, pieces: Pieces, positive: Bools, weights: Float64s) -> Block:
    return replace(block, y=pieces.spread(positive), weights=pieces.spread(weights))


def _is_witness(block: Block, pieces: Pieces, witnesses: Ints) -> Bools:
    return pieces.spread(witnesses - block.start) == np.arange(len(block))


def _witnesses_only(
    block: Block, pieces: Pieces, positive: Bools, weights: Float64s, witnesses: Ints
) -> Block:
    """MI-SVM: of a positive bag, only the top instance counts."""
    y = pieces.spread(positive)
    counts = ~y | _is_witness(block, pieces, witnesses)
    return replace(block, y=y, weights=pieces.spread(weights) * counts)


def _labelled_by_sign(
    block: Block,
    pieces: Pieces,
    positive: Bools,
    weights: Float64s,
    witnesses: Ints,
    model: LinearModel,
) -> Block:
    """mi-SVM: in a positive bag, the top instance and all that score above 0 are positive."""
    above = (model.scores(block.X) > 0) | _is_witness(block, pieces, witnesses)
    return replace(block, y=pieces.spread(positive) & above, weights=pieces.spread(weights))
