"""What the classifiers ask of a graph that has labels on some of its rows.

Every answer is a field of class scores that sum to 1, or are all 0 where no label reaches.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import pinvh

from daskweak._algorithms.graphs.fields import Field
from daskweak._engine import Blocks, Iterations
from daskweak._kernels.matrices import shares_of
from daskweak._types import Float64s

ALMOST_1 = 1 - 1e-10
"""The α for which D / α − W stands in for L, which is singular."""


class Stop(NamedTuple):
    """When conjugate gradients end."""

    tol: float
    max_iter: int


@dataclass(frozen=True)
class Regression:
    """Least squares from the smoothest eigenvectors to the labels."""

    n_vectors: int
    alpha: float
    normalized: bool
    tol: float | None

    def coefficients(
        self,
        values: Float64s,
        vectors: Blocks[Float64s],
        mass: float,
        votes: Blocks[Float64s],
        targets: Blocks[Float64s],
    ) -> Float64s:
        """One pass. The vectors have unit length under masses that add up to `mass`.

        A vector costs in proportion to its roughness, as in Fergus, Weiss and Torralba (2009).
        """
        gram, moments = vectors.reduce(_normal_equations, votes, targets)
        roughness = values / (values.mean() or 1)
        return pinvh(gram + np.diag(self.alpha * len(values) / mass * roughness)) @ moments


def _normal_equations(
    vectors: Float64s, votes: Float64s, targets: Float64s
) -> tuple[Float64s, Float64s]:
    counts = votes.sum(axis=1)
    rows = np.flatnonzero(counts)
    E = vectors[rows]
    return E.T @ (E * counts[rows, None]), E.T @ targets[rows]


def dipoles(votes: Float64s, totals: Float64s, balance: bool) -> Float64s:
    """Poisson's sources: each label less the mean label, given the `totals` of all labels.

    With `balance`, the labels of every class weigh the same together.
    """
    if balance:
        votes, totals = votes / np.where(totals > 0, totals, 1), np.sign(totals)
    return votes - votes.sum(axis=1, keepdims=True) * shares_of(totals)


def certain_spread(shares: Float64s) -> Float64s:
    """The mean absolute deviation of scores that are 0 or 1, summed over the classes."""
    return 2 * (1 - (shares**2).sum(axis=-1))


class LabelledGraph(ABC):
    @abstractmethod
    def harmonic(self, stop: Stop) -> tuple[Field, Iterations]:
        """An unlabelled row's scores are the weighted mean of its neighbours'."""

    @abstractmethod
    def spreading(
        self, alpha: float, weights: Float64s | None, stop: Stop
    ) -> tuple[Field, Iterations]:
        """(D / α − W)⁻¹ S, with rows scaled to sum to 1.

        A label's source S is its class's weight, or for the textbook form the root of its degree.
        """

    @abstractmethod
    def poisson(self, prior: Float64s | None, stop: Stop) -> tuple[Field, Iterations]:
        """F with L F = `dipoles` and dᵀF = 0, as scores.

        F has no natural scale. It is stretched to `certain_spread`, which makes the scores of
        separate clusters 0 and 1, and added to the `prior`; in the textbook form, to equal shares.
        """

    @abstractmethod
    def eigenmap(self, regression: Regression) -> Field:
        """The combination of the smallest eigenvectors that best fits the labels."""

    @abstractmethod
    def minimum_cut(self, balance: bool, stop: Stop) -> tuple[Field, Iterations]:
        """See `flows.cut_scores`."""
