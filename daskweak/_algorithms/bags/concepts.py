"""Classes of bags by the instances that betray them.

A class with a concept is known by one instance that scores above 0. At most one class, the negative
one, has none and is known by their absence. The order of the labels doesn't say which that is.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._data.records import stored
from daskweak._types import Float64s, Matrix, Values

# Misfits run from 0 to 1. On planted concepts the wrong class leaves 0.6 more than the right one;
# on molecules and pictures, where either class can be told by its instances, about 0.1 either way.
CLEAR_GAP = 0.25


def find_negative(misfits: Float64s) -> int | None:
    """The class that a concept of its own fits clearly worst, if there is one."""
    *_, second, worst = np.argsort(misfits)
    return int(worst) if misfits[worst] - misfits[second] >= CLEAR_GAP else None


class ClassConcepts(ABC):
    """A score of instances for each class but the negative one, in the order of the classes.

    A subclass is a stored dataclass with the field `negative`, that class's position or None.
    """

    negative: int | None

    @abstractmethod
    def _scores(self, X: Matrix) -> Float64s:
        """(n, n_concepts), above 0 for the instances that show a concept."""

    def _pooled(self, bags: BagRows) -> Float64s:
        """(n_bags, n_concepts): by default the scores of the top instances."""
        return bags.peaks(self._scores).scores

    def instance_scores(self, X: Matrix) -> Float64s:
        """The one concept's (n,) for two classes, else (n, n_classes)."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else self._of_classes(scores)

    def instance_labels(self, classes: Values, X: Matrix) -> Values:
        return classes[self._of_classes(self._scores(X)).argmax(axis=1)]

    def bag_scores(self, bags: BagRows) -> Float64s:
        """One pass: (n_bags, n_classes), also for two classes."""
        return self._of_classes(self._pooled(bags))

    def _of_classes(self, scores: Float64s) -> Float64s:
        if self.negative is None:
            return scores
        return np.insert(scores, self.negative, -scores.max(axis=1), axis=1)


@stored("concepts")
@dataclass(frozen=True)
class Concepts(ClassConcepts):
    """Linear scores of the instances, or of their RBF features."""

    features: RbfFeatures | None
    model: LinearModel
    negative: int | None

    @staticmethod
    def of(
        features: RbfFeatures | None, models: Sequence[LinearModel], negative: int | None
    ) -> Concepts:
        coefficients = np.concatenate([model.coefficients for model in models])
        intercepts = np.concatenate([model.intercepts for model in models])
        return Concepts(features, LinearModel(coefficients, intercepts), negative)

    def _scores(self, X: Matrix) -> Float64s:
        if self.features is None:
            return self.model.scores(X).reshape(X.shape[0], -1)
        return self.features.scores(self.model, X)
