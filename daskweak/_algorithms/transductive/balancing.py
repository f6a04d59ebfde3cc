"""The best labels for unlabelled rows, given a linear model and the classes' shares.

That is a transport problem, and its dual is a price for each class: a row takes the class with the
greatest saving of loss plus price. So any number of labels are swapped at once, and the labels of
all rows are a function of the model and a few numbers, which a sample can supply.

A bound on the prices makes the shares a preference: each row too many or too few in a class then
costs that bound, and rows that the model is sure of stay where they are.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from daskweak._algorithms.linear.solver import LinearModel
from daskweak._kernels.matrices import by_slabs
from daskweak._types import Float64s, Ints, Matrix

# Two classes need one. More get close enough for a model that is about to change anyway.
_SWEEPS = 12


def savings(model: LinearModel, X: Matrix) -> Float64s:
    """(n, n_classes): the squared hinge loss that a row sheds by joining each class."""
    scores = model.class_scores(X)
    return np.maximum(1 + scores, 0) ** 2 - np.maximum(1 - scores, 0) ** 2


def balancing_prices(saved: Float64s, shares: Float64s, bound: float) -> Float64s:
    """Prices within ±`bound` that come closest to giving each class its share of the rows."""
    (n_rows, n_classes), prices = saved.shape, np.zeros(len(shares))
    if n_rows == 0:
        return prices
    quotas = np.rint(shares * n_rows).astype(int)
    either_side = np.clip([quotas - 1, quotas], 0, n_rows - 1)
    saved = np.ascontiguousarray(saved.T)
    for _ in range(1 if n_classes == 2 else _SWEEPS):
        offers = saved + prices[:, None]
        is_best = offers.argmax(axis=0) == np.arange(n_classes)[:, None]
        best, second = offers.max(axis=0), np.where(is_best, -np.inf, offers).max(axis=0)
        shortfalls = np.sort(np.where(is_best, second, best) - offers)
        # Each rise would fill its class's quota alone. All move at once, so each goes half way.
        rises = shortfalls[np.arange(n_classes), either_side].mean(axis=0)
        prices = np.clip(prices + rises / 2, -bound, bound)
    return prices


@dataclass(frozen=True)
class PseudoLabels:
    """A class for any row."""

    model: LinearModel
    prices: Float64s  # (n_classes,)

    def __call__(self, X: Matrix) -> Ints:
        return by_slabs(self._choose, X, 1, np.int32, self.model.scratch(X))[:, 0]

    def _choose(self, X: Matrix) -> Ints:
        return (savings(self.model, X) + self.prices).argmax(axis=1, keepdims=True)
