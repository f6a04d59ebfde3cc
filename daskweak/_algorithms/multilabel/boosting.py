"""Boosting over pairs of a bag and a label (Xu and Frank, 2004; Zhou and Zhang, 2006)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.optimize import brentq

from daskweak._algorithms.bags.bag_rows import BagRows
from daskweak._data.records import stored
from daskweak._engine import Iterations, new_seed, sample
from daskweak._kernels.matrices import by_slabs, shares_of
from daskweak._types import Bools, Float64s, Floats

Voter: TypeAlias = Callable[[Any], Float64s]
"""From instances, (n, n_labels) of -1 and 1."""
Learn: TypeAlias = Callable[[Floats, Bools, Float64s], Voter]
"""From instances, their bags' labels, and a weight for each of those."""

# A voter that errs on no bag would get an infinite say.
_GREATEST_SAY = 10.0


@stored("boosted-voters")
@dataclass(frozen=True)
class Committee:
    voters: list[Voter]
    says: Float64s
    n_labels: int

    def __call__(self, X: Any) -> Float64s:
        """(n, n_labels): the sum of the votes, each times its voter's say."""

        def of_slab(slab: Any) -> Any:
            return sum(say * voter(slab) for voter, say in zip(self.voters, self.says, strict=True))

        return by_slabs(of_slab, X, self.n_labels, np.float64, X.shape[1] + self.n_labels)


def mean_votes(bags: BagRows, voter: Voter, n_labels: int) -> Float64s:
    """One pass: (n_bags, n_labels)."""
    return bags.sums(voter, scratch=n_labels) / bags.sizes[:, None]


def boost(
    bags: BagRows,
    Y: Bools,
    bag_weights: Float64s,
    learn: Learn,
    n_instances: int,
    loop: Iterations,
    rng: Generator,
) -> Committee:
    """Two passes a round: one draws `n_instances` to learn from, one counts each bag's votes."""
    signs, n_labels = np.where(Y, 1.0, -1.0), Y.shape[1]
    weights = np.outer(bag_weights, np.ones(n_labels)) / (bag_weights.sum() * n_labels)
    voters: list[Voter] = []
    says, loss = [], 1.0
    for _ in loop:
        voter = learn(*_draw(bags, Y, weights, n_instances, new_seed(rng)))
        margins = signs * mean_votes(bags, voter, n_labels)  # 1 − 2·(share of wrong instances)
        say = _best_say(margins, weights)
        if say > 0 or not voters:
            voters.append(voter)
            says.append(say)
        weights = weights * np.exp(-say * margins)
        loss *= weights.sum()
        weights /= weights.sum()
        loop.record(loss, converged=say == 0 or (margins[weights > 0] > 0).all())
    return Committee(voters, np.array(says), n_labels)


def _draw(
    bags: BagRows, Y: Bools, weights: Float64s, size: int, seed: int
) -> tuple[Floats, Bools, Float64s]:
    """Instances, their bags' labels, and each instance's share of its bag's weights.

    Both sides of every label get the same part of the sample, so a rare label isn't missed.
    """
    appeal = sum(shares_of((weights * side).T).sum(axis=0) for side in (Y, ~Y))
    drawn = sample(bags.weighted(appeal / bags.sizes), size, seed)
    owners = np.searchsorted(bags.offsets, drawn.numbers, side="right") - 1
    shares = drawn.weights / np.take(appeal, owners)
    return np.asarray(drawn.X), Y[owners], weights[owners] * shares[:, None]


def _best_say(margins: Float64s, weights: Float64s) -> float:
    """The c ≥ 0 that minimises Σ weights · exp(−c · margins)."""
    # Margins are ratios of small counts, so few of them differ.
    levels, places = np.unique(margins, return_inverse=True)
    pulls = levels * np.bincount(places.ravel(), weights.ravel())

    def gain(say: float) -> float:
        return float(pulls @ np.exp(-say * levels))

    if gain(0) <= 0:
        return 0.0
    return _GREATEST_SAY if gain(_GREATEST_SAY) >= 0 else float(brentq(gain, 0, _GREATEST_SAY))
