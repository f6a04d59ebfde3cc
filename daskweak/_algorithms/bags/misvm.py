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
from daskweak._algorithms.standardizing import Scaling
from daskweak._engine import Block, Iterations, Rows
from daskweak._types import Bools, Float64s, Ints, Matrix

FORMULATIONS = ("bag", "instance")

# A fit that leaves this much of the loss unexplained may have missed a rare concept.
_POOR_FIT = 0.5
_SOLVER_STEPS = 1000
# The gain of a round can only be told from the solver's error if that is much smaller.
_SOLVER_TOL_SHARE = 1e-3
# A working set that missed some instances can raise the objective. By this share, it is no rest.
_SETBACK = 0.01


class Concept(NamedTuple):
    """What sets the positive bags apart: one of their instances scores above 0."""

    model: LinearModel
    misfit: float  # the loss on the bags' top scores, as a share of a constant model's
    loop: Iterations


class View(NamedTuple):
    """The instances as a model sees them: `model` scores the rows of `bags`."""

    bags: BagRows
    model: LinearModel
    peaks: Float64s  # each bag's top score
    witnesses: Ints  # the rows that have them

    @staticmethod
    def of(bags: BagRows, model: LinearModel) -> View:
        """One pass."""
        scores, rows = bags.peaks(model.scores)
        return View(bags, model, scores[:, 0], rows[:, 0])


def svm_objective(scaling: Scaling, standardize: bool, C: float) -> Objective:
    """For rows whose columns have this scaling."""
    # As if the instances had a mean squared length of 1, so C means the same for both kernels.
    cost = C / (np.count_nonzero(scaling.factors) or 1) if standardize else C
    return Objective.of(
        "squared_hinge", cost * np.ones(2), scaling, standardize=standardize, fit_intercept=True
    )


@dataclass(frozen=True)
class Learner:
    """Finds concepts in the same instances, for any choice of positive bags.

    `bags` holds the instances, or their RBF features.
    """

    bags: BagRows
    objective: Objective
    is_rbf: bool
    formulation: str
    max_iter: int
    tol: float

    def learn(self, positive: Bools, weights: Float64s) -> Concept:
        """Start from the bags' labels; if that finds nothing, from their strangest instances."""
        solution = self._start(positive, weights)

        def placed(view: View) -> View:
            # Most instances of a positive bag may be negative, so only the top scores can place 0.
            shift = _best_shift(view.peaks, positive, weights)
            return view._replace(model=_shifted(view.model, shift))

        def by_outliers(view: View) -> View:
            outliers = self.bags.peaks(self._strangeness).rows[:, 0]
            return view._replace(model=_shifted(view.model, -np.inf), witnesses=outliers)

        concept = self._alternate(solution, placed, positive, weights)
        if concept.misfit < _POOR_FIT:
            return concept
        # One instance in a thousand hardly moves its bag's mean, which is all that the start sees.
        retry = self._alternate(solution, by_outliers, positive, weights)
        return retry if retry.misfit <= concept.misfit - CLEAR_GAP else concept

    def _alternate(
        self, solution: Solution, begin: Callable[[View], View], positive: Bools, weights: Float64s
    ) -> Concept:
        """Each round is a solve from the last one's solution, then a pass for the witnesses."""
        loop = Iterations("MISVM", self.max_iter)
        view = begin(self._look(self._model(solution)))
        labelled = self._labelled(view, positive, weights)
        for _ in loop:
            last = loop.history[-1] if loop.history else np.inf
            solution = self._solve(self._for_solver(labelled, view), solution)
            del view, labelled  # They may hold a score for each instance, as the next ones will.
            view = self._look(model := self._model(solution))
            labelled = self._labelled(view, positive, weights)
            value = self._value(solution, labelled, view)
            loop.record(value, -_SETBACK * value <= last - value <= self.tol * value)
        # The rounds charge a negative bag for every instance, which would leave large bags' top
        # scores, and so the positive ones, too low.
        shift = _best_shift(view.peaks, positive, weights)
        return Concept(_shifted(model, shift), _misfit(view.peaks + shift, positive, weights), loop)

    def _start(self, positive: Bools, weights: Float64s) -> Solution:
        """The model for instances that have their bag's label and share its weight."""
        bags, totals = self.bags, totals_by_class(positive, weights, 2)
        rows = bags.relabel(_inherited, bags.each(positive), bags.each(weights / bags.sizes))
        rows = self._for_start(replace(rows, total_weight=float(weights.sum())), totals)
        solution = self._solve(rows, solver.cold_start(rows, self.objective, totals))
        # From now on every instance has its bag's whole weight.
        return solution._replace(influence=solution.influence * bags.sizes.mean())

    def _labelled(self, view: View, positive: Bools, weights: Float64s) -> Rows:
        per_bag = map(view.bags.each, (positive, weights, view.witnesses))
        if self.formulation == "bag":
            return view.bags.relabel(_witnesses_only, *per_bag)
        return view.bags.relabel(_labelled_by_sign, *per_bag, view.model)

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
        return self._scorer(LinearModel(-scaling.origin[None], np.zeros(1)))

    def _model(self, solution: Solution) -> LinearModel:
        return LinearModel(*self.objective.in_user_units(solution.theta))

    # The steps below use all rows. `WorkingSetLearner` replaces them.

    def _scorer(self, model: LinearModel) -> Callable[[Matrix], Float64s]:
        return model.scores

    def _look(self, model: LinearModel) -> View:
        return View.of(self.bags, model)

    def _for_start(self, rows: Rows, totals: Float64s) -> Rows:
        return rows

    def _for_solver(self, labelled: Rows, view: View) -> Rows:
        return labelled

    def _value(self, solution: Solution, labelled: Rows, view: View) -> float:
        return solution.value


def slacks(scores: Float64s, positive: Bools) -> Float64s:
    """Signed: how far each score is from the right side of its margin."""
    return np.where(positive, np.minimum(scores - 1, 0), np.maximum(scores + 1, 0))


def _misfit(peaks: Float64s, positive: Bools, weights: Float64s) -> float:
    totals = totals_by_class(positive, weights, 2)
    of_constant = 4 * totals.prod() / totals.sum()
    return float(weights @ slacks(peaks, positive) ** 2 / of_constant)


def _best_shift(peaks: Float64s, positive: Bools, weights: Float64s) -> float:
    """The change of intercept with the least squared hinge loss on the bags' top scores."""
    lowest, highest = peaks[positive & (weights > 0)].min(), peaks[~positive & (weights > 0)].max()
    if lowest - highest >= 2:
        return float(-(lowest + highest) / 2)
    return float(
        brentq(lambda shift: weights @ slacks(peaks + shift, positive), -highest - 2, 2 - lowest)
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
