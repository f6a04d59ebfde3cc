"""MI-SVM and mi-SVM on many instances, in two passes a round.

One pass scores all instances, which gives the witnesses and the exact objective. The other fetches
a working set to the client, where the linear model is solved: instances are drawn by how far they
reach into the margin, and weighted so that the loss is unbiased. Where few are near the margin, all
of those are drawn. Only the working set ever has RBF features.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from daskweak._algorithms.bags.misvm import Learner, View, slacks
from daskweak._algorithms.linear.solver import LinearModel, Solution, stratified, totals_by_class
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._engine import Block, Rows, Sample, sample, take
from daskweak._kernels.matrices import by_slabs
from daskweak._kernels.pairs import gaussian_sums
from daskweak._types import Float64s, Floats, Matrix

_LEAST_ROWS, _ROWS_PER_UNKNOWN, _MOST_VALUES = 2**15, 128, 2**26
# The same draw in every round lets the rounds settle. It needs no seed from the user.
_SEED = 2
# Instances this near the margin may be in it after the next solve.
_REACH = 0.1
# The share of the working set that is drawn regardless of the scores, which may mislead.
_BLIND_SHARE = 0.25
_MOST_SLACK = 4
# Beyond this sum of its weights, a score in float32 may be off by more than a thousandth.
_FLOAT32_WEIGHTS = 1e4

_AS_SCORED = LinearModel(np.ones((1, 1)), np.zeros(1))


def working_size(n_rows: int, n_features: int, n_derived: int) -> int | None:
    """The rows in a working set, or None where passes over all rows serve better."""
    wanted = max(_LEAST_ROWS, _ROWS_PER_UNKNOWN * (n_derived or n_features))
    size = min(wanted, _MOST_VALUES // max(n_derived, n_features))
    return size if n_rows > 2 * size and (n_derived or size == wanted) else None


@dataclass(frozen=True)
class WorkingSetLearner(Learner):
    """`bags` holds the instances as they came."""

    features: RbfFeatures | None
    size: int

    def _scorer(self, model: LinearModel) -> Callable[[Matrix], Float64s]:
        return model.scores if self.features is None else partial(_rbf_scores, self.features, model)

    def _look(self, model: LinearModel) -> View:
        rows = self.bags.rows
        scored = rows.of(rows.map(_scored, self._scorer(model)), 1)
        bags = self.bags.over(scored.hold() if rows.fits(scored.nbytes) else scored)
        return View.of(bags, _AS_SCORED)

    def _for_start(self, rows: Rows, totals: Float64s) -> Rows:
        return self._solvable(stratified(rows, self.size, totals))

    def _for_solver(self, labelled: Rows, view: View) -> Rows:
        near, totals = labelled.reduce(_survey, view.model)
        near = near or 1.0
        importance = partial(_importance, view.model, near / totals.sum(), totals / totals.sum())
        labelled = replace(labelled, total_weight=float(totals.sum()))
        drawn = sample(labelled, self.size, _SEED, importance, least_mean=_BLIND_SHARE / 2)
        return self._solvable(replace(drawn, X=take(self.bags.rows, drawn.numbers).X))

    def _value(self, solution: Solution, labelled: Rows, view: View) -> float:
        penalty = float(np.sum(self.objective.penalties * solution.theta**2)) / 2
        return penalty + float(self.objective.costs[0]) * labelled.reduce(_loss, view.model)

    def _solvable(self, drawn: Sample) -> Rows:
        if self.features is None:
            return drawn.rows()
        rank = self.features.nystrom.rank
        return drawn.rows(rank / drawn.X.shape[1]).transform(self.features, n_features=rank).hold()


def _rbf_scores(features: RbfFeatures, model: LinearModel, X: Matrix) -> Float64s:
    """Like `features.scores`, for one score, without the kernel's matrix."""
    nystrom, root = features.nystrom, np.sqrt(features.nystrom.gamma)
    weights = nystrom.whitening @ model.coefficients[0]
    dtype = X.dtype if np.abs(weights).sum() < _FLOAT32_WEIGHTS else np.dtype(np.float64)
    scaling = replace(features.scaling, factors=root * features.scaling.factors)
    landmarks = (root * nystrom.landmarks).astype(dtype)

    def of_slab(slab: Matrix) -> Floats:
        return gaussian_sums(scaling(slab).astype(dtype), landmarks, weights.astype(dtype))[:, None]

    return by_slabs(of_slab, X, 1, np.float64, X.shape[1])[:, 0] + model.intercepts


def _scored(block: Block, score: Callable[[Matrix], Float64s]) -> Block:
    return Block(block.start, score(block.X).astype(block.X.dtype)[:, None])


def _nearness(block: Block, model: LinearModel) -> Float64s:
    margins = np.where(np.asarray(block.y), 1, -1) * model.scores(block.X)
    return np.clip(1 + _REACH - margins, 0, _MOST_SLACK)


def _survey(block: Block, model: LinearModel) -> tuple[float, Float64s]:
    totals = totals_by_class(np.asarray(block.y), block.weights, 2)
    return float(block.weighted(_nearness(block, model)).sum()), totals


def _importance(model: LinearModel, mean: float, shares: Float64s, block: Block) -> Float64s:
    """With a weighted mean of 1. The blind share is split evenly between the two labels."""
    blind = _BLIND_SHARE / 2 / shares[np.asarray(block.y, np.intp)]
    return blind + (1 - _BLIND_SHARE) / mean * _nearness(block, model)


def _loss(block: Block, model: LinearModel) -> float:
    return float(block.weighted(slacks(model.scores(block.X), np.asarray(block.y)) ** 2).sum())
