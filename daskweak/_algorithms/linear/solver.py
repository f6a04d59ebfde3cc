"""The linear solver: the optimum of an `Objective` in few passes, and what the result does."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from math import prod
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from daskweak._algorithms.linear.objective import Objective, Passes
from daskweak._algorithms.linear.quasi_newton import minimize
from daskweak._data.records import stored
from daskweak._engine import Block, Iterations, Rows, Sample, require_memory, sample, sample_size
from daskweak._kernels.matrices import by_slabs
from daskweak._types import Float64s, Ints, Matrix, Values

# Samples only choose where to start, so they need no seed from the user.
_SEED = 0
_SHRINK = 16
# A smaller sample overfits and is a worse start than zero; a larger one saves no further pass.
_LEAST_ROWS_PER_UNKNOWN, _MOST_ROWS_PER_UNKNOWN = 10, 1000
# Each has its gradients, and the steps that the quasi-Newton method remembers.
_COEFFICIENT_BYTES = 128
_LEAST_SAMPLE = 2000
_SAMPLE_STEPS, _SAMPLE_TOL = 50, 1e-3
_CALIBRATION_ROWS = 5000
_SHARPEST = 100.0


def totals_by_class(codes: Values, weights: Float64s | None, n_classes: int) -> Float64s:
    return np.bincount(codes, weights, n_classes).astype(np.float64)


class Solution(NamedTuple):
    theta: Float64s
    influence: float  # see `Passes`
    value: float = np.inf


def solve(
    rows: Rows, objective: Objective, start: Solution, loop: Iterations, tol: float
) -> Solution:
    """Minimise from `start`: `cold_start`, or the solution for other labels, weights or costs.

    One pass, and one for each iteration.
    """
    passes = Passes(rows, objective, start.influence)
    starts = start.theta.reshape(objective.n_problems, -1, objective.shape[1])
    theta = minimize(passes, starts, loop, tol).reshape(objective.shape)
    return Solution(theta, passes.influence, loop.history[-1])


def require_room(rows: Rows, n_scores: int) -> None:
    """For a coefficient of each feature for each score."""
    require_memory(
        f"Coefficients of {rows.n_features:,} features for {n_scores:,} classes or labels",
        _COEFFICIENT_BYTES * n_scores * rows.n_features,
        "Check that y holds classes, not ids, or reduce the features first.",
    )


def cold_start(rows: Rows, objective: Objective, class_totals: Float64s) -> Solution:
    """The solution on a sample, which takes one pass; or zero, where rows are too few for that."""
    require_room(rows, objective.shape[0])
    unknowns, width = prod(objective.shape), objective.shape[1]
    ample = _MOST_ROWS_PER_UNKNOWN * unknowns
    size = sample_size(rows, min(rows.n_rows // _SHRINK, ample))
    if size < max(_LEAST_ROWS_PER_UNKNOWN * unknowns, _LEAST_SAMPLE):
        # At zero the log loss bends by about ¼, and a row has the squared length `width`.
        return Solution(
            np.zeros(objective.shape), float(class_totals @ objective.costs) * width / 4
        )
    few = stratified(rows, size, class_totals).rows()
    loop = Iterations("linear model on a sample", _SAMPLE_STEPS)
    return solve(few, objective, cold_start(few, objective, class_totals), loop, _SAMPLE_TOL)


def _of_class(values: Float64s, block: Block) -> Float64s:
    return values.take(np.asarray(block.y))


def stratified(rows: Rows, size: int, class_totals: Float64s) -> Sample:
    """Half of the rows by weight and half evenly among the classes, so that none is left out."""
    even = class_totals.sum() / np.count_nonzero(class_totals)
    rarity = np.divide(even, class_totals, out=np.zeros_like(class_totals), where=class_totals > 0)
    return sample(rows, size, _SEED, partial(_of_class, (1 + rarity) / 2))


@stored("linear-model")
@dataclass(frozen=True)
class LinearModel:
    """Fitted coefficients as functions of a block of rows. Two classes have one score."""

    coefficients: Float64s  # (n_scores, d)
    intercepts: Float64s  # (n_scores,)

    def scores(self, X: Matrix) -> Float64s:
        """(n,) for two classes, else (n, n_classes)."""
        k = len(self.intercepts)
        scores = by_slabs(self._scores, X, k, np.float64, self.scratch(X))
        return scores[:, 0] if k == 1 else scores

    def labels(self, classes: Values, X: Matrix) -> Values:
        def of_slab(slab: Matrix) -> Ints:
            return self.class_scores(slab).argmax(axis=1, keepdims=True)

        return classes[by_slabs(of_slab, X, 1, np.int32, self.scratch(X))[:, 0]]

    def probabilities(self, sharpness: float, X: Matrix) -> Float64s:
        def of_slab(slab: Matrix) -> Float64s:
            return softmax(sharpness * self.class_scores(slab), axis=1)

        return by_slabs(of_slab, X, max(len(self.intercepts), 2), np.float64, self.scratch(X))

    def class_scores(self, X: Matrix) -> Float64s:
        """A column for every class, also for two: give it a slab of rows, not a whole block."""
        scores = self._scores(X)
        return np.hstack([np.zeros_like(scores), scores]) if scores.shape[1] == 1 else scores

    def _scores(self, X: Matrix) -> Float64s:
        return X @ self.coefficients.T + self.intercepts

    def scratch(self, X: Matrix) -> int:
        """The values that scoring takes for each row, for `slabs`."""
        return len(self.intercepts) + (X.shape[1] if isinstance(X, np.ndarray) else 0)


def calibrate(rows: Rows, model: LinearModel, class_weights: Float64s, totals: Float64s) -> float:
    """One pass: the multiple of the scores whose softmax best predicts the labels of a sample.

    One factor for all classes leaves the likeliest class the predicted one. As in Platt's scaling,
    the labels are slightly smoothed, or separable rows would ask for certainty.
    """
    data = sample(rows, sample_size(rows, _CALIBRATION_ROWS), _SEED)
    scores, y = model.class_scores(data.X), np.asarray(data.y)
    doubt = 2 / (np.maximum(totals[y], 1) + 2)
    target = (1 - doubt) * scores[np.arange(len(y)), y] + doubt * scores.mean(axis=1)
    weights = data.weights * class_weights[y]

    def slope(sharpness: float) -> float:
        expected = np.einsum("ic,ic->i", softmax(sharpness * scores, axis=1), scores)
        return float(weights @ (expected - target))

    bluntest = 1 / _SHARPEST
    if slope(bluntest) >= 0:
        return bluntest
    return _SHARPEST if slope(_SHARPEST) <= 0 else float(brentq(slope, bluntest, _SHARPEST))
