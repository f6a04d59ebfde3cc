"""A fitted SVM of either kernel, as functions of a block of rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._data.records import stored
from daskweak._types import Float64s, Ints, Matrix, Values


@stored("svm-boundary")
@dataclass(frozen=True)
class Boundary:
    features: RbfFeatures | None  # None for the linear kernel
    model: LinearModel
    sharpness: float  # the multiple of the scores whose softmax is their probability

    def scores(self, X: Matrix) -> Float64s:
        """(n,) for two classes, else (n, n_classes)."""
        if self.features is None:
            return self.model.scores(X)
        scores = self.features.scores(self.model, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def codes(self, X: Matrix) -> Ints:
        scores = self.scores(X)
        return (scores > 0).astype(np.int32) if scores.ndim == 1 else scores.argmax(axis=1)

    def labels(self, classes: Values, X: Matrix) -> Values:
        return classes[self.codes(X)]

    def probabilities(self, X: Matrix) -> Float64s:
        logits = self.sharpness * self.scores(X)
        return expit(np.outer(logits, [-1, 1])) if logits.ndim == 1 else softmax(logits, axis=1)
