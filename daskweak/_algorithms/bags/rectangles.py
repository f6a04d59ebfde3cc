"""Axis-parallel rectangles (Dietterich, Lathrop and Lozano-Pérez, 1997), for bags in memory.

A box (2, d) is its lower and its upper bounds, which are infinite for a feature that it ignores.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from daskweak._algorithms.bags.concepts import ClassConcepts
from daskweak._algorithms.bags.hausdorff import BagSet
from daskweak._algorithms.standardizing import Scaling
from daskweak._data.records import stored
from daskweak._kernels import rectangles, segments
from daskweak._kernels.matrices import by_slabs, squared_norms
from daskweak._types import Float64s, Floats, Ints, Matrix

METHODS = ("iterated", "shrink")

# The box is closed, so an instance on a bound must score above 0.
_ON_BOUND = 1e-12
# No instance scores higher, such as in a box with no bounds.
_DEEPEST = 1e3
# The share of the negative bags that a guided search must win back to replace the plain one.
_CLEAR_GAIN = 0.1
_MOST_HALVINGS = 6


@stored("bag-boxes")
@dataclass(frozen=True)
class Boxes(ClassConcepts):
    """An instance scores its scaled distance from the nearest side, or minus its farthest miss."""

    boxes: Float64s  # (k, 2, d)
    factors: Float64s
    negative: int | None

    def _scores(self, X: Matrix) -> Float64s:
        return by_slabs(self._depths, X, len(self.boxes), np.float64, X.shape[1])

    def _depths(self, X: Matrix) -> Float64s:
        depths = []
        for lower, upper in self.boxes:
            used = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper))
            values = X[:, used]
            gaps = np.minimum(values - lower[used], upper[used] - values) * self.factors[used]
            depths.append(gaps.min(axis=1, initial=_DEEPEST))
        return np.column_stack(depths) + _ON_BOUND


class Rectangle(NamedTuple):
    box: Float64s
    n_intruders: int  # negative bags with an instance inside
    misfit: float  # their share; no positive bag is left out


@dataclass(frozen=True)
class Search:
    """For a box with an instance of each of the `positives`, and few of the `negatives`."""

    positives: BagSet
    negatives: BagSet
    scaling: Scaling
    method: str
    margin: float
    tau: float
    epsilon: float

    def best(self, guide: Callable[[], Float64s]) -> Rectangle:
        """By the method; if that lets many in, again around the target and scales of `guide`.

        Neither method looks at the negatives when it picks among a bag's instances, so a few
        features without a meaning are enough to lead it astray.
        """
        plain = self.judged(self.shrunk() if self.method == "shrink" else self.iterated())
        if plain.misfit < _CLEAR_GAIN:
            return plain
        point, scales = guide()
        Z = (self.scaling(self.positives.X) - point) * scales
        rows = _grown(Z, self.positives.offsets, np.zeros_like(point))
        if self.method == "shrink":
            guided = self.judged(self.shrunk(spared=rows))
        else:
            guided = self.judged(self._widened(rows, self._selected(rows, self._varying)))
        return guided if guided.misfit <= plain.misfit - _CLEAR_GAIN else plain

    def judged(self, box: Float64s) -> Rectangle:
        scores = Boxes(box[None], self.scaling.factors, None).instance_scores(self.negatives.X)
        intruders = segments.maxima(scores[:, None], self.negatives.offsets) > 0
        return Rectangle(box, int(intruders.sum()), float(intruders.mean()))

    def shrunk(self, spared: Ints | None = None) -> Float64s:
        """The bounding box of the positive bags, shrunk until no move can expel a negative.

        It keeps an instance of each bag: any one, or those in `spared`.
        """
        features, lives = self._varying, np.diff(self.positives.offsets)
        owners = np.repeat(np.arange(len(lives)), lives)
        if spared is not None:
            # Each is a bag of its own, and all others are one that can't be emptied.
            owners[:], lives = len(spared), np.append(np.ones_like(spared), len(owners))
            owners[spared] = np.arange(len(spared))
        X = np.concatenate([self.positives.X, self.negatives.X])
        columns = np.ascontiguousarray(X.T[features], np.float64)
        owners = np.append(owners, np.full(len(self.negatives.X), -1))
        inside = rectangles.shrink(columns, columns.argsort(axis=1).astype(np.int32), owners, lives)
        return self._bounding(columns.T[inside & (owners >= 0)], features)

    def iterated(self) -> Float64s:
        """Grow a box and select its features until they are stable, then widen it."""
        features, cuts = self._varying, self.positives.offsets
        while True:
            Z = self._scaled(self.positives.X, features)
            minimax = segments.maxima(Z, cuts).min(axis=0), segments.minima(Z, cuts).max(axis=0)
            rows = _grown(Z, cuts, np.mean(minimax, axis=0))
            selected = self._selected(rows, features)
            if len(selected) == len(features):
                return self._widened(rows, features)
            features = selected

    @property
    def _varying(self) -> Ints:
        return np.flatnonzero(self.scaling.factors)

    def _scaled(self, X: Floats, features: Ints) -> Float64s:
        scaling = Scaling(self.scaling.origin[features], self.scaling.factors[features])
        return scaling(X.take(features, axis=1))

    def _bounding(self, values: Floats, features: Ints) -> Float64s:
        box = np.repeat([[-np.inf], [np.inf]], len(self.scaling.factors), axis=1)
        box[:, features] = values.min(axis=0), values.max(axis=0)
        return box

    def _selected(self, rows: Ints, features: Ints) -> Ints:
        chosen, others = (
            self._scaled(X, features) for X in (self.positives.X[rows], self.negatives.X)
        )
        selected = _discriminating(others, chosen, self.margin)
        return features[selected] if len(selected) else features

    def _widened(self, rows: Ints, features: Ints) -> Float64s:
        """The box of these rows, widened by no more than is worth the negative bags let in.

        Only a bag on a bound would be missed if it were left out, so their number is the gain.
        """
        values = self.positives.X[np.ix_(rows, features)].astype(np.float64)
        tight = self._bounding(values, features)
        n_on_bounds = np.count_nonzero((values[:, None] == tight[:, features]).any(axis=(1, 2)))
        allowed = self.judged(tight).n_intruders + n_on_bounds / 2
        moves = np.zeros_like(tight)
        for feature, column in zip(features, values.T, strict=True):
            moves[:, feature] = _widening(column, self.tau, self.epsilon)
        wider = (tight + moves / 2**halvings for halvings in range(_MOST_HALVINGS))
        return next((box for box in wider if self.judged(box).n_intruders <= allowed), tight)


def _grown(Z: Float64s, cuts: Ints, centre: Float64s) -> Ints:
    """A row of each bag, starting with the one nearest the centre."""
    first = int(np.round(squared_norms(Z - centre), 9).argmin())
    return rectangles.grow(Z, cuts, int(np.searchsorted(cuts, first, side="right")) - 1, first)


def _discriminating(negatives: Float64s, chosen: Float64s, margin: float) -> Ints:
    """Few features that between them tell every negative outside the box from it."""
    beyond = np.maximum(chosen.min(axis=0) - negatives, negatives - chosen.max(axis=0))
    farthest = beyond.max(axis=1, keepdims=True, initial=0)
    tells = ((beyond > margin) | (beyond == farthest))[farthest[:, 0] > 0]
    selected = []
    while len(tells):
        selected.append(tells.sum(axis=0).argmax())
        tells = tells[~tells[:, selected[-1]]]
    return np.sort(selected).astype(np.int64)


def _widening(values: Float64s, tau: float, epsilon: float) -> tuple[float, float]:
    """How far the bounds move to leave out ε of a kernel density that has τ within them."""
    low, span = values.min(), np.ptp(values)
    if span == 0:
        return 0, 0
    # Without padding, half of the outermost values' mass would be outside at any width.
    places, padding = (values - low) / span, 0.5 / (len(values) - 1)

    def mass_below(bound: float, width: float) -> float:
        return float(ndtr((bound - places) / width).mean())

    def excess(width: float) -> float:
        return mass_below(1 + padding, width) - mass_below(-padding, width) - tau

    def quantile(share: float) -> float:
        return float(brentq(lambda at: mass_below(at, width) - share, -40 * width, 1 + 40 * width))

    width = brentq(excess, padding / 40, 1 / tau)
    lower, upper = min(quantile(epsilon / 2), -padding), max(quantile(1 - epsilon / 2), 1 + padding)
    return span * lower, span * (upper - 1)
