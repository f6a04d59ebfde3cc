"""From class scores to class probabilities.

With few labels a random walk forgets where it began long before it meets one. Every row then gets
nearly the same scores, set by how well connected the labelled rows happen to be, and one class wins
everywhere. The signal is in the small deviations from that mean. Removing the mean restores it, but
alone that makes rare classes as likely as common ones. So the mean is replaced by the class shares,
shrunk to the deviations' scale, and the whole correction fades as scores grow decisive or labels
plentiful. This rule is our own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from daskweak._data.records import stored
from daskweak._types import Bools, Float64s, Ints

# With this many labels in every class, their chance connectivity has half averaged out.
_PLENTY = 25
# Scores average over long walks, which makes them less sure than they are right.
_SHARPENING = 3
_NO_SCORE = 1e-6
_NEVER = -1e300


def one_hot(codes: Ints, n_classes: int) -> Float64s:
    """Zeros for an unlabelled row."""
    return (codes[:, None] == np.arange(n_classes)).astype(np.float64)


def unreached(scores: Float64s, codes: Ints) -> Bools:
    return (scores.sum(axis=1) < _NO_SCORE) & (codes < 0)


def _normalized(scores: Float64s, fallback: Float64s) -> Float64s:
    totals = scores.sum(axis=1, keepdims=True)
    result = np.tile(fallback, (len(scores), 1))
    return np.divide(scores, totals, out=result, where=totals > 0)


def count_labels(codes: Ints, n_classes: int) -> Float64s:
    return np.bincount(codes[codes >= 0], minlength=n_classes).astype(np.float64)


class Moments(NamedTuple):
    counts: Float64s  # of each class's labels
    n: float  # the rows that have no label but are reached, over which the scores are summed
    totals: Float64s
    squares: float

    @staticmethod
    def of(scores: Float64s, codes: Ints) -> Moments:
        counts = count_labels(codes, scores.shape[1])
        inferred = scores[(codes < 0) & ~unreached(scores, codes)]
        squares = float(np.vdot(inferred, inferred))
        return Moments(counts, len(inferred), inferred.sum(axis=0), squares)

    @staticmethod
    def of_mixtures(scores: Float64s, gram: csr_array, counts: Float64s) -> Moments:
        """Those of Z @ scores from ZᵀZ alone, where each unlabelled row has shares in Z."""
        masses = gram.sum(axis=1) * (scores.sum(axis=1) >= _NO_SCORE)
        squares = float(np.vdot(scores, gram @ scores))
        return Moments(counts, round(masses.sum()), masses @ scores, squares)


def likely_shares(counts: Float64s) -> Float64s:
    """The labels' class shares, drawn towards equal ones as far as chance explains the gap."""
    shares, equal = counts / counts.sum(), 1 / len(counts)
    excess = np.sum((shares - equal) ** 2)
    noise = (1 - shares @ shares) / max(counts.sum() - 1, 1)
    return equal + (shares - equal) * (1 - noise / excess if excess > noise else 0)


@stored("class-probabilities")
@dataclass(frozen=True)
class Probabilities:
    shares: Float64s  # of the labelled rows; what an unreached row gets
    gain: Float64s
    offset: Float64s
    power: float
    readout: Float64s | None = None  # (k + 1, k): from scores and a 1 to log-probabilities

    @staticmethod
    def of(moments: Moments, balance: bool) -> Probabilities:
        """Without `balance`, the scores as they are."""
        counts, n, totals, squares = moments
        shares = counts / counts.sum()
        if not balance or n == 0:
            return Probabilities(shares, np.ones(len(counts)), np.zeros(len(counts)), 1)
        mean = np.maximum(totals / n, 0)  # a regression's scores can be negative
        # The scores' variance, as a share of what scores of only 0 and 1 would have.
        contrast = np.clip((squares / n - mean @ mean) / max(float(mean @ (1 - mean)), 1e-12), 0, 1)
        prior = contrast * mean + (1 - contrast) * likely_shares(counts)
        strength = (1 - contrast) / (1 + (counts.min() / _PLENTY) ** 4)
        # Well-connected labels also send out the larger deviations; half of that is taken back.
        gain = np.divide(prior, mean, out=np.ones_like(mean), where=mean > 0) ** (strength / 2)
        level = (1 - strength) * mean + strength * np.sqrt(contrast) * prior
        return Probabilities(shares, gain, level - gain * mean, _SHARPENING)

    def sharpened(self) -> Probabilities:
        return replace(self, power=_SHARPENING)

    def __call__(self, scores: Float64s, codes: Ints | None = None) -> Float64s:
        """Rows that sum to 1. A row with a label in `codes` keeps it."""
        totals = scores.sum(axis=1, keepdims=True)
        if self.readout is None:
            shifted = np.maximum(scores * self.gain + totals * self.offset, 0)
        else:  # A class without a label in a row's component scores exactly 0, and stays out.
            logs = np.where(scores == 0, _NEVER, scores @ self.readout[:-1] + self.readout[-1])
            shifted = softmax(logs, axis=1)
        probabilities = _normalized((shifted * (totals >= _NO_SCORE)) ** self.power, self.shares)
        if codes is not None:
            probabilities[codes >= 0] = one_hot(codes[codes >= 0], len(self.shares))
        return probabilities
