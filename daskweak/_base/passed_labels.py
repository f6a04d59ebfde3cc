"""Instance scores from a classifier that learnt the bags' labels as if they were the instances'."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from daskweak._algorithms.bags.bag_rows import BagRows, Pieces
from daskweak._algorithms.bags.concepts import ClassConcepts
from daskweak._base.learners import Learner
from daskweak._base.predictors import Predictor
from daskweak._data.records import stored
from daskweak._engine import Block
from daskweak._types import Float64s, Ints, Matrix

# The logs of a forest's probabilities of 0 would otherwise outweigh all other scores.
_LEAST_PROBABILITY = 1e-3


def _labelled(block: Block, pieces: Pieces, codes: Ints, weights: Float64s) -> Block:
    return replace(block, y=pieces.spread(codes), weights=pieces.spread(weights))


def pass_down(
    learner: Learner, bags: BagRows, codes: Ints, weights: Float64s, start: Predictor | None = None
) -> Predictor:
    """Every instance has its bag's code and weight."""
    rows = bags.relabel(_labelled, bags.each(codes), bags.each(weights))
    return learner.fit(replace(rows, total_weight=float(weights @ bags.sizes)), start=start)


def leads(predictor: Predictor, X: Matrix) -> Float64s:
    """(n, n_classes): by how much each class's score beats the best of the others."""
    has_scores = hasattr(predictor.estimator, "decision_function")
    if has_scores and len(predictor.seen) == predictor.n_classes:
        scores = predictor.scores(X)
    else:
        scores = np.log(predictor.probabilities(X) + _LEAST_PROBABILITY)
    second, best = np.hsplit(np.sort(scores, axis=1)[:, -2:], 2)
    return scores - np.where(scores == best, second, best)


def held_out_peaks(
    learner: Learner, bags: BagRows, codes: Ints, weights: Float64s, folds: Ints, start: Predictor
) -> Float64s:
    """(n_bags, n_classes): each bag's top `leads` by a classifier that never saw its fold."""
    peaks = np.empty((len(bags), len(learner.classes)))
    for fold in np.unique(folds):
        predictor = pass_down(learner, bags, codes, weights * (folds != fold), start)
        peaks[folds == fold] = bags.maxima(partial(leads, predictor))[folds == fold]
    return peaks


@stored("passed-label-concepts")
@dataclass(frozen=True)
class PassedLabels(ClassConcepts):
    predictor: Predictor
    thresholds: Float64s  # for each concept
    negative: int | None

    def _scores(self, X: Matrix) -> Float64s:
        is_concept = np.arange(self.predictor.n_classes) != self.negative
        return leads(self.predictor, X)[:, is_concept] - self.thresholds
