"""A logistic regression for every label, all in the same passes over the rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.linear.objective import Objective
from daskweak._algorithms.linear.quasi_newton import minimize
from daskweak._algorithms.linear.rarity import Vote, rarity_penalties
from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.multilabel.passes import LabelPasses
from daskweak._algorithms.outliers import clipped, glimpse
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Block, Iterations, Rows, Sample, sample, sample_size
from daskweak._kernels.matrices import slabs
from daskweak._types import Bools, Float64s

# A sample only chooses where to start, so it needs no seed from the user.
_SEED = 0
_SHRINK = 16
_LEAST_ROWS_PER_UNKNOWN, _MOST_ROWS_PER_UNKNOWN = 30, 1000
_SAMPLE_STEPS, _SAMPLE_TOL = 50, 1e-3


class Settings(NamedTuple):
    """As in `LinearClassifier`."""

    costs: Callable[[Float64s], Float64s]  # from the weights of the rows without and with a label
    fit_intercept: bool
    standardize: bool
    tol: float


def fit_labels(rows: Rows, settings: Settings, loop: Iterations) -> LinearModel:
    """Learn the matrix in `Block.y`, in the passes that its hardest label would take alone.

    A label that all rows have, or none, gets no coefficients and the odds of the rows' counts.
    """
    columns, vote, totals, few = rows.reduce(_survey, rows.n_rows)
    varies = totals.min(axis=1) > 0
    coefficients = np.zeros((len(totals), rows.n_features))
    intercepts = np.log((totals[:, 1] + 0.5) / (totals[:, 0] + 0.5))
    if not varies.any():
        loop.record(0, converged=True)
        return LinearModel(coefficients, intercepts)
    if not varies.all():
        rows, totals = rows.of(rows.map(_with_labels, varies)), totals[varies]

    by_rarest = rows.of(rows.map(_by_rarest_label, totals[:, 1]))
    rarity = rarity_penalties(by_rarest, vote, columns.weight) if settings.standardize else 1.0
    if settings.standardize:
        rows, columns = clipped(rows, few, columns)
    objective = Objective.of(
        "log",
        np.array([settings.costs(own) for own in totals]),
        columns.scaling(center=settings.fit_intercept),
        standardize=settings.standardize,
        fit_intercept=settings.fit_intercept,
        rarity=rarity,
    )
    theta, _ = _solve(rows, objective, totals, loop, settings.tol)
    coefficients[varies], intercepts[varies] = objective.in_user_units(theta)
    return LinearModel(coefficients, intercepts)


def _survey(block: Block, n_rows: int) -> tuple[ColumnMoments, Vote, Float64s, list[Sample]]:
    return ColumnMoments.of(block), Vote.of(block), _totals(block), glimpse(block, n_rows)


def _totals(block: Block) -> Float64s:
    """(n_labels, 2): the weight of the rows without each label, and with it."""
    Y, weights = np.asarray(block.y), block.weighted(np.ones(len(block)))
    totals = np.zeros((2, Y.shape[1]))
    for slab in slabs(*Y.shape):
        totals += [weights[slab] @ ~Y[slab], weights[slab] @ Y[slab]]
    return totals.T


def _with_labels(block: Block, kept: Bools) -> Block:
    return replace(block, y=np.asarray(block.y)[:, kept])


def _by_rarest_label(block: Block, frequencies: Float64s) -> Block:
    """One class a row: its rarest label, or a class of its own for none."""
    Y = np.asarray(block.y)[:, np.argsort(frequencies)]
    return replace(block, y=np.where(Y.any(axis=1), Y.argmax(axis=1), Y.shape[1]))


def _solve(
    rows: Rows, objective: Objective, totals: Float64s, loop: Iterations, tol: float
) -> tuple[Float64s, Float64s]:
    """θ, and each label's influence as `LabelPasses` last saw it."""
    theta, influences = _start(rows, objective, totals)
    passes = LabelPasses(rows, objective, influences)
    return minimize(passes, theta[:, None], loop, tol)[:, 0], passes.influences


def _start(rows: Rows, objective: Objective, totals: Float64s) -> tuple[Float64s, Float64s]:
    """The solution on a sample; or, where rows are too few for that, the labels' own odds."""
    width = rows.n_features + 1
    size = sample_size(rows, min(rows.n_rows // _SHRINK, _MOST_ROWS_PER_UNKNOWN * width))
    if size >= _LEAST_ROWS_PER_UNKNOWN * width:
        few = sample(rows, size, _SEED, partial(_appeal, totals)).rows()
        if (own := few.reduce(_totals)).min() > 0:
            loop = Iterations("linear models on a sample", _SAMPLE_STEPS)
            return _solve(few, objective, own, loop, _SAMPLE_TOL)
    without, carrying = (totals * objective.costs).T
    theta = np.zeros((len(totals), width))
    theta[:, -1] = objective.bias * np.log(carrying / without)
    return theta, width * without * carrying / (without + carrying)


def _appeal(totals: Float64s, block: Block) -> Float64s:
    """Half of a sample goes by weight, and half evenly to both sides of every label."""
    Y, (without, carrying) = np.asarray(block.y), (totals.sum(axis=1) / totals.T)
    rarities = [Y[slab] @ (carrying - without) + without.sum() for slab in slabs(*Y.shape)]
    return 0.5 + np.concatenate(rarities) / (4 * len(totals))
