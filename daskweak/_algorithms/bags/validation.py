"""Folds of bags that keep groups together, and what scores of held-out bags say of a class."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax

from daskweak._algorithms.linear.solver import totals_by_class
from daskweak._data.records import stored
from daskweak._engine import warn
from daskweak._types import Bools, Float64s, Ints, Values

# Priors, each as strong as a bag or less: for weights that are equal, small, and 0 if of no clear
# use; and for equal intercepts.
_EVENNESS, _SMALLNESS, _SPARSITY, _NEUTRALITY = 1.0, 0.1, 0.5, 1.0
_ALIKE = 0.75


def group_codes(groups: Values, codes: Ints, classes: Values) -> Ints:
    """0, 1, ..., with no class in just one group. A bag without a group is one of its own."""
    found, alone = pd.factorize(groups.astype(object))[0], -1 - np.arange(len(codes))
    found = np.where(found < 0, alone, found)
    for code, name in enumerate(classes.tolist()):
        own = found[codes == code]
        if len(own) == 1:
            warn(f"Class {name!r} has only one bag, so nothing shows how well it is learnt.")
        elif (own == own[0]).all():
            warn(f"All bags of class {name!r} are in one group, so it is validated within that.")
        if (own == own[0]).all():
            found = np.where(found == own[0], alone, found)
    return pd.factorize(found)[0]


def independent_share(codes: Ints, groups: Ints) -> float:
    """What a bag is worth as evidence. A group's bags of one class say little more than one."""
    return (len(np.unique(groups * (codes.max() + 1) + codes)) / len(codes)) ** _ALIKE


def deal_folds(codes: Ints, groups: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Each bag's fold. Groups are dealt out in turn, in the order of their rarest classes."""
    rarity = np.argsort(np.argsort(np.bincount(codes), kind="stable"))
    rarest = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(rarest, groups, rarity[codes])
    turns = np.argsort(np.lexsort((rng.random(len(rarest)), rarest)))
    return (turns % n_folds)[groups]


@stored("blend")
@dataclass(frozen=True)
class Blend:
    """The softmax of a weighted sum of several models' scores (n_models, n, n_classes)."""

    weights: Float64s  # none is negative
    intercepts: Float64s

    @staticmethod
    def on(scores: Float64s, codes: Ints, counts: Float64s) -> Blend:
        """The likeliest for these held-out scores, which range over about 0 to 1."""
        n_models, _, n_classes = scores.shape
        truth = counts[:, None] * np.eye(n_classes)[codes]

        def loss(theta: Float64s) -> tuple[float, Float64s]:
            weights, intercepts = theta[:n_models], theta[n_models:]
            logs = log_softmax(Blend(weights, intercepts).logits(scores), axis=1)
            errors = counts[:, None] * np.exp(logs) - truth
            of_weights = _EVENNESS * (weights - weights.mean()) + _SMALLNESS * weights
            pulls = np.append(of_weights, _NEUTRALITY * intercepts)
            slopes = np.append(np.tensordot(scores, errors, 2), errors.sum(axis=0))
            slopes[:n_models] += _SPARSITY
            prior = theta @ pulls / 2 + _SPARSITY * weights.sum()
            return prior - np.vdot(truth, logs), slopes + pulls

        start = np.append(np.ones(n_models), np.zeros(n_classes))
        bounds = [(0, None)] * n_models + [(None, None)] * n_classes
        theta = minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-12}).x
        return Blend(theta[:n_models], theta[n_models:])

    def logits(self, scores: Float64s) -> Float64s:
        return np.tensordot(self.weights, scores, 1) + self.intercepts


class Cut(NamedTuple):
    """A bag's log odds of being positive are slope · (its top score − threshold)."""

    threshold: float
    slope: float
    misfit: float  # the log loss of that, as a share of a constant's


def best_cut(peaks: Float64s, positive: Bools, weights: Float64s) -> Cut:
    """For the top scores of held-out bags, with both sides given the same total weight."""
    peaks, codes = peaks.astype(np.float64), positive.astype(np.int64)
    weights = weights / totals_by_class(codes, weights, 2)[codes] * np.count_nonzero(weights) / 2
    center = np.average(peaks, weights=weights)
    spread = np.sqrt(np.average((peaks - center) ** 2, weights=weights)) or 1.0
    # A side's only bag was scored by a model that never saw that side, so it says nothing.
    if np.count_nonzero(positive) == 1:
        return Cut(float(peaks[~positive].max()), 1 / spread, 1.0)
    if np.count_nonzero(~positive) == 1:
        return Cut(float(peaks[positive].min()), 1 / spread, 1.0)
    scores = np.column_stack([np.zeros(len(peaks)), (peaks - center) / spread])[None]
    blend = Blend.on(scores, codes, weights)
    logs = log_softmax(blend.logits(scores), axis=1)[np.arange(len(codes)), codes]
    # Scores that say nothing have no slope, and any threshold would do.
    slope = max(blend.weights[0], _SMALLNESS) / spread
    threshold = center + (blend.intercepts[0] - blend.intercepts[1]) / slope
    return Cut(float(threshold), float(slope), -np.average(logs, weights=weights) / np.log(2))
