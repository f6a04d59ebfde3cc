"""The best cut of a set of rows into two boxes.

Boxes are a density that is even within each, and a cut gains what it adds to the log-likelihood:
Σ n_t·ln(n_t / volume_t). A side is measured by the rows' spread, and not by the extreme two, so a
cut through evenly filled space gains nothing, and stray rows matter little.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from daskweak._kernels.boxes import log_volumes
from daskweak._kernels.matrices import sums_by
from daskweak._types import Bools, Float64s, Ints

# A column's bulk leaves out this share at each end. Rows count as at most half its width beyond.
_TAIL = 0.02
# No side is shorter than this share of the bulk, or a spike of equal values would have no volume.
_FINEST = 1 / 32
_POWER_STEPS = 8
_TIE = 1e-9


class Grounds(IntEnum):
    """Why a cut is made. Better grounds come before a greater gain."""

    CHANCE = 0
    LEVELS = 1  # it gains no more than chance, but parts the values of a discrete column
    GAIN = 2


@dataclass(frozen=True)
class Cut:
    grounds: Grounds
    gain: float
    column: int
    threshold: float  # rows above it go right, unless the column is categorical
    goes_right: Bools | None  # then: for an unseen category, and for each code

    def sides(self, X: Float64s) -> Bools:
        values = X[:, self.column]
        return (
            values > self.threshold
            if self.goes_right is None
            else self.goes_right[1 + values.astype(int)]
        )


@dataclass(frozen=True)
class _Measured:
    """Rows as `log_volumes` takes them."""

    Z: Float64s
    floors: Float64s
    slots: Ints
    shares: Float64s

    @staticmethod
    def of(ordered: Float64s, numbers: Float64s, slots: Ints, shares: Float64s) -> _Measured:
        """`ordered` is `numbers` with each column sorted, and transposed."""
        tail = int(_TAIL * (len(numbers) - 1) + 0.5)
        low, high = ordered[:, tail], ordered[:, -1 - tail]
        rare = low == high
        low, high = np.where(rare, ordered[:, 0], low), np.where(rare, ordered[:, -1], high)
        width = high - low
        Z = np.clip((numbers - (low + width / 2)) / width, -1, 1)
        # Whole numbers fill the cells between them, so that splitting 0 from 1 gains nothing.
        steps = np.diff(ordered[:, tail : len(numbers) - tail]) / width[:, None]
        n_steps = np.count_nonzero(steps, axis=1)
        cells = 1 / np.maximum(n_steps, 1)
        levelled = _are_levels(n_steps, len(numbers))
        cells[levelled] = steps[levelled].min(axis=1, where=steps[levelled] > 0, initial=1)
        floors = np.maximum(cells, _FINEST) ** 2 / 12
        return _Measured(np.ascontiguousarray(Z), floors, slots, shares)

    def gains(self, order: Ints) -> Float64s:
        """For each row, per unit of weight, of cutting after it; the last has none."""
        left, right = self._likelihoods(order), self._likelihoods(order[::-1])
        return left[:-1] + right[-2::-1] - left[-1]

    def _likelihoods(self, order: Ints) -> Float64s:
        order, held = np.ascontiguousarray(order), np.cumsum(self.shares[order])
        volumes = log_volumes(self.Z, self.floors, self.slots, self.shares, order)
        return held * (np.log(held) - volumes)

    def category_scores(self, j: int) -> Float64s:
        """For each row, its category's place along the main way in which those of column j differ.

        Like categories get like scores, so a cut of this order is a good subset to split off.
        """
        (n, width), codes = self.slots.shape, self.slots[:, j]
        others = np.delete(self.slots, j, axis=1)
        starts = np.arange(n + 1) * (width - 1)
        flags = csr_array((np.ones(others.size), others.ravel(), starts), (n, self.slots.max() + 1))
        Z = self.Z - self.shares @ self.Z
        Z /= np.sqrt(self.shares @ Z**2)
        sizes = sums_by(codes, self.shares)[codes]
        start = scores = np.cos(codes + 1.0)
        for _ in range(_POWER_STEPS):
            pull = self.shares * (scores - self.shares @ scores)
            scores = sums_by(codes, self.shares * (Z @ (pull @ Z) + flags @ (pull @ flags)))[codes]
            scores = scores / sizes
            if (spread := np.ptp(scores)) < _TIE:
                return -sizes + _TIE * start
            scores /= spread
        return scores.round(6) + _TIE * start


def _are_levels(n_steps: Ints, n_rows: int) -> Bools:
    """Whether columns with so many steps between their values have few, which recur."""
    return n_steps < min(n_rows / 2, 1 / _FINEST)


def _orders(
    X: Float64s, weights: Float64s, n_categories: Mapping[int, int]
) -> Iterator[tuple[int, Float64s, Float64s, Ints]]:
    """For each column that varies: the gains, values and numbers of the rows in its order."""
    varying = np.flatnonzero(X.min(axis=0) < X.max(axis=0)).tolist()
    numeric = [f for f in varying if f not in n_categories]
    categorical = [f for f in varying if f in n_categories]
    columns = np.ascontiguousarray(X[:, numeric].T)
    orders = np.argsort(columns)
    ordered = np.take_along_axis(columns, orders, axis=1)
    starts = np.cumsum([0, *(n_categories[f] for f in categorical)])[:-1]
    slots = np.ascontiguousarray(X[:, categorical].astype(np.int64) + starts)
    measured = _Measured.of(ordered, columns.T, slots, weights / weights.sum())
    for f, values, order in zip(numeric, ordered, orders, strict=True):
        yield f, measured.gains(order), values, order
    for j, f in enumerate(categorical):
        order = np.lexsort((X[:, f], measured.category_scores(j)))
        yield f, measured.gains(order), X[order, f], order


class _Candidate(NamedTuple):
    gain: float  # per unit of weight
    clearance: float
    column: int
    values: Float64s
    order: Ints
    at: int


def best_cut(
    X: Float64s, weights: Float64s, n_categories: Mapping[int, int], least: int
) -> Cut | None:
    """Of all that leave at least `least` of these rows on each side, if there is any."""
    if len(X) < 2 * least:
        return None
    candidates = []
    for column, gains, values, order in _orders(X, weights, n_categories):
        gains[values[:-1] == values[1:]] = gains[: least - 1] = gains[len(X) - least :] = -np.inf
        at = int(np.argmax(gains >= gains.max() - _TIE))
        # Columns that part the rows alike tie, and the one with the widest gap is the surest.
        clearance = _clearance(values, at, column in n_categories)
        if (gain := gains[at] + _TIE * 100 * clearance) > -np.inf:
            candidates.append(_Candidate(gain, clearance, column, values, order, at))
    if not candidates:
        return None
    grounds, (gain, _, column, values, order, at) = _choose(candidates, len(X), n_categories)
    gain *= weights.sum()
    if column not in n_categories:
        middle = values[at] + (values[at + 1] - values[at]) / 2
        return Cut(grounds, gain, column, middle if middle < values[at + 1] else values[at], None)
    # Categories that these rows lack go with the majority.
    goes_right = np.full(
        n_categories[column] + 1, 2 * weights[order[: at + 1]].sum() < weights.sum()
    )
    goes_right[1 + values.astype(int)] = np.arange(len(X)) > at
    return Cut(grounds, gain, column, np.nan, goes_right)


def _choose(
    candidates: list[_Candidate], n_rows: int, n_categories: Mapping[int, int]
) -> tuple[Grounds, _Candidate]:
    most = max(each.gain for each in candidates)
    best = next(each for each in candidates if each.gain >= most - _TIE)
    # In noise the sides' spreads are off by about 1 / √n, and each column adds a little.
    d = len(candidates)
    if most > (1.25 + np.log(d) / 3) / np.sqrt(n_rows) + d / n_rows:
        return Grounds.GAIN, best
    n_steps = np.array([np.count_nonzero(np.diff(each.values)) for each in candidates])
    discrete = [
        each
        for each, is_levelled in zip(candidates, _are_levels(n_steps, n_rows), strict=True)
        if is_levelled or each.column in n_categories
    ]
    if not discrete:
        return Grounds.CHANCE, best
    return Grounds.LEVELS, max(discrete, key=lambda each: (round(each.clearance, 6), each.gain))


def _clearance(values: Float64s, at: int, is_categorical: bool) -> float:
    return 1.0 if is_categorical else (values[at + 1] - values[at]) / (values[-1] - values[0])
