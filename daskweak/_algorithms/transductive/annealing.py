"""The transductive SVM (Joachims, 1999) in the primal, with the squared hinge.

A round takes the best balanced labels for the model, then the best model for the labels. That only
finds the nearest minimum, so the unlabelled rows' weight is raised slowly, on a sample, along two
paths. The one that ends lower is finished on all rows.

- The cautious path stays near the supervised model, and hardly insists on the classes' shares.
- The bold path enforces the shares on a strongly regularised model, which cannot learn its own
  mistakes by heart. It finds clusters that the labels only hint at.

Neither can move a curved boundary across a cluster, so a hunch from another method may compete too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.objective import Objective
from daskweak._algorithms.linear.solver import LinearModel, Solution, totals_by_class
from daskweak._algorithms.partly_labelled import completed, discounted, discounted_sample, split
from daskweak._algorithms.transductive.balancing import PseudoLabels, balancing_prices, savings
from daskweak._engine import Block, Iterations, Rows, Sample
from daskweak._types import Float64s, Ints

# The unlabelled rows begin with this share of the labelled rows' total weight.
_FIRST_WEIGHT = 0.015
_STAGES, _ROUNDS_PER_STAGE = 7, 3
_BOLD_COST = 0.05
# A class starves on this part of the rows that the hunch gives it.
_STARVED, _AGREEMENT = 0.5, 0.9
_SOLVER_STEPS = 1000
# Rounds on the way need only a rough model. On all rows, each further digit costs passes.
_ROUGH_TOL, _ALL_ROWS_TOL, _FINE_TOL = 1e-3, 1e-5, 1e-7


class Stage(NamedTuple):
    weight: float  # of an unlabelled row
    bound: float  # on the prices
    is_bold: bool = False


class Labelling(NamedTuple):
    rule: PseudoLabels
    codes: Ints  # of the sample's unlabelled rows


@dataclass(frozen=True)
class Annealer:
    """Minimises `objective` over the model and the labels of the unlabelled rows."""

    data: Sample
    objective: Objective
    shares: Float64s  # that the classes should have of the unlabelled rows
    goal: Stage
    tol: float  # a stage ends when at most this share of the labels would be swapped
    hunch: Ints | None = None  # a code for every row of the sample

    def solve(self, rows: Rows | None, loop: Iterations) -> LinearModel:
        """Finish on `rows`, in two or more passes a round; None says that `data` has them all."""
        if self.goal.weight == 0 or len(self._unlabelled) == 0:
            solution = self._supervised(self.goal)
        else:
            solution = self._choose(sorted(self._ends(), key=self._value))
        tol = _FINE_TOL if rows is None else _ALL_ROWS_TOL
        return self._model(self._settle(rows, self.goal, solution, loop, tol))

    def _ends(self) -> Iterator[Solution]:
        balanced = self._labelled.weights.sum() / self._unlabelled.weights.sum()
        first = min(_FIRST_WEIGHT * balanced, self.goal.weight)
        rising = np.geomspace(first, self.goal.weight, _STAGES).tolist()
        cautious = [Stage(weight, self.goal.bound) for weight in rising]
        bold = [Stage(weight, np.inf, is_bold=True) for weight in rising]
        supervised, last = self._supervised(self.goal), [self.goal] * 2
        yield self._follow(cautious, supervised)
        yield self._follow(bold + last, self._supervised(bold[0]))
        if self.hunch is not None:
            rows = replace(discounted_sample(self.data, self.goal.weight), y=self.hunch).rows()
            yield self._follow(last, _solve(rows, self.objective, supervised, _ROUGH_TOL))

    def _follow(self, path: Sequence[Stage], solution: Solution) -> Solution:
        for stage in path:
            loop = Iterations("annealing on a sample", _ROUNDS_PER_STAGE)
            solution = self._settle(None, stage, solution, loop, _ROUGH_TOL)
        return solution

    def _settle(
        self, rows: Rows | None, stage: Stage, solution: Solution, loop: Iterations, tol: float
    ) -> Solution:
        """Rounds on `rows`, or on the sample. The sample alone tells when they are over."""
        source = self._rows if rows is None else rows
        weighted = discounted(source, stage.weight, self._unlabelled.weights.sum())
        labelling = self._label(solution, stage.bound)
        for _ in loop:
            rule, codes = labelling
            labelled = weighted.of(weighted.map(_relabelled, rule))
            objective = self._objective(stage, codes)
            solution = _solve(
                labelled.hold() if rows is None else labelled, objective, solution, tol
            )
            labelling = self._label(solution, stage.bound)
            n_swapped = np.count_nonzero(labelling.codes != codes) if stage.weight else 0
            loop.record(solution.value, n_swapped <= self.tol * len(codes))
        return solution

    def _supervised(self, stage: Stage) -> Solution:
        rows, objective = self._labelled.rows(), self._objective(stage, np.empty(0, int))
        start = solver.cold_start(rows, objective, self._labelled_totals)
        return _solve(rows, objective, start, _ROUGH_TOL)

    def _label(self, solution: Solution, bound: float) -> Labelling:
        model = self._model(solution)
        saved = savings(model, self._unlabelled.X)
        prices = balancing_prices(saved, self.shares, bound)
        return Labelling(PseudoLabels(model, prices), (saved + prices).argmax(axis=1))

    def _objective(self, stage: Stage, codes: Ints) -> Objective:
        if not stage.is_bold:
            return self.objective
        # So weak a model would give every row to the heaviest class.
        totals = self._labelled_totals + stage.weight * self._totals(codes)
        return replace(
            self.objective, costs=self.objective.costs * _BOLD_COST * totals.mean() / totals
        )

    def _choose(self, ends: list[Solution]) -> Solution:
        """The lowest, unless it starves a class while another end and the hunch agree to feed it.

        With very few labels, a narrow kernel's cheapest boundary is a ring around each but one.
        """
        if self.hunch is None:
            return ends[0]
        guesses = self.hunch[np.asarray(self.data.y) < 0]
        least = _STARVED * self._totals(guesses)
        for end in ends:
            codes = self._label(end, self.goal.bound).codes
            is_backed = end is ends[0] or np.mean(codes == guesses) >= _AGREEMENT
            if is_backed and (self._totals(codes) >= least).all():
                return end
        return ends[0]

    def _value(self, solution: Solution) -> float:
        """The objective, with what it costs to miss the shares."""
        rule, codes = self._label(solution, self.goal.bound)
        totals = self._totals(codes)
        missed = (rule.prices * self.objective.costs) @ (self.shares * totals.sum() - totals)
        return solution.value + self.goal.weight * float(missed)

    def _totals(self, codes: Ints) -> Float64s:
        return totals_by_class(codes, self._unlabelled.weights[: len(codes)], len(self.shares))

    def _model(self, solution: Solution) -> LinearModel:
        return LinearModel(*self.objective.in_user_units(solution.theta))

    @cached_property
    def _rows(self) -> Rows:
        return self.data.rows()

    @cached_property
    def _labelled(self) -> Sample:
        return split(self.data)[0]

    @cached_property
    def _unlabelled(self) -> Sample:
        return split(self.data)[1]

    @cached_property
    def _labelled_totals(self) -> Float64s:
        labelled = self._labelled
        return totals_by_class(np.asarray(labelled.y), labelled.weights, len(self.shares))


def _solve(rows: Rows, objective: Objective, start: Solution, tol: float) -> Solution:
    loop = Iterations("TransductiveSVM's linear model", _SOLVER_STEPS)
    return solver.solve(rows, objective, start, loop, tol)


def _relabelled(block: Block, rule: PseudoLabels) -> Block:
    return replace(block, y=completed(block, rule))
