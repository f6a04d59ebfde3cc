"""From a score for each label to what a user asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from daskweak._types import Bools, Float64s, Matrix, Values


@dataclass(frozen=True)
class Decisions:
    """Functions of scores (n, n_labels), which are above 0 for the labels that a sample has."""

    classes: Values
    matrix_dtype: np.dtype[Any] | None  # None if y had one class a sample
    fallbacks: Bools | None  # the labels of which a sample that would have none gets the best

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.classes.dtype if self.matrix_dtype is None else self.matrix_dtype

    @property
    def label_width(self) -> int | None:
        return None if self.matrix_dtype is None else len(self.classes)

    @property
    def margin_width(self) -> int | None:
        return None if self.matrix_dtype is None and len(self.classes) == 2 else len(self.classes)

    def labels(self, scores: Float64s) -> Values:
        if self.matrix_dtype is None:
            return self.classes[scores.argmax(axis=1)]
        chosen = scores > 0
        if self.fallbacks is not None:
            best = np.where(self.fallbacks, scores, -np.inf).argmax(axis=1)
            chosen[np.arange(len(scores)), best] = True
        return chosen.astype(self.matrix_dtype)

    def margins(self, scores: Float64s) -> Float64s:
        """Two classes have one score, as scikit-learn's scorers expect."""
        return scores if self.margin_width else (scores[:, 1] - scores[:, 0]) / 2

    def probabilities(self, chances: Float64s) -> Float64s:
        """Each label's own chance; those of classes, which exclude each other, sum to 1."""
        if self.matrix_dtype is not None:
            return chances
        chances = np.maximum(chances, np.finfo(float).tiny)
        return chances / chances.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Decided:
    """One of those functions, of the scores of a block of rows."""

    decide: Callable[[Float64s], Values]
    score: Callable[[Matrix], Float64s]

    def __call__(self, X: Matrix) -> Values:
        return self.decide(self.score(X))
