"""A user's classifier, fitted to each label or to pairs of a row and a label."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from daskweak._base.learners import Learner
from daskweak._base.predictors import Predictor
from daskweak._data.records import stored
from daskweak._engine import Block, Rows, open_rows
from daskweak._types import Bools, Float64s, Floats, Matrix

ABSENT_AND_PRESENT = np.array([0, 1])


def _for_label(block: Block, label: int) -> Block:
    return replace(block, y=np.asarray(block.y)[:, label].astype(np.int32))


@stored("label-predictors")
@dataclass(frozen=True)
class LabelPredictors:
    """A predictor for each label."""

    predictors: list[Predictor]

    @staticmethod
    def fit(learner: Learner, rows: Rows, n_labels: int) -> LabelPredictors:
        by_label = (rows.of(rows.map(_for_label, label)) for label in range(n_labels))
        return LabelPredictors([learner.fit(own) for own in by_label])

    def scores(self, X: Matrix) -> Float64s:
        return np.hstack([np.diff(predictor.scores(X)) for predictor in self.predictors])

    def chances(self, X: Matrix) -> Float64s:
        return np.column_stack([predictor.probabilities(X)[:, 1] for predictor in self.predictors])


def _paired(X: Floats, label: int, n_labels: int) -> Floats:
    code = np.eye(1, n_labels, label, dtype=X.dtype)
    return np.hstack([X, np.broadcast_to(code, (len(X), n_labels))])


@stored("pair-voter")
@dataclass(frozen=True)
class PairVoter:
    """One predictor, of rows that are followed by a label's one-hot code."""

    predictor: Predictor
    n_labels: int

    @staticmethod
    def fit(learner: Learner, X: Floats, Y: Bools, weights: Float64s) -> PairVoter:
        q = Y.shape[1]
        pairs = np.concatenate([_paired(X, label, q) for label in range(q)])
        # Learners weigh their penalties against weights of about 1.
        weights = weights.T.ravel() / weights.mean()
        rows = open_rows(pairs, Y.T.ravel().astype(np.int32), weights, local=True)
        return PairVoter(learner.fit(rows), q)

    def __call__(self, X: Floats) -> Float64s:
        q = self.n_labels
        codes = [self.predictor.codes(_paired(X, label, q)) for label in range(q)]
        return 2.0 * np.column_stack(codes) - 1
