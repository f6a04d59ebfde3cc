"""Models of a table with a row for each bag. Each also scores its training bags as if unseen."""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.linalg import cho_factor, cho_solve

from daskweak._algorithms.linear.solver import LinearModel
from daskweak._algorithms.nystrom import NystromMap
from daskweak._algorithms.similarities import KernelModel, Similarities
from daskweak._algorithms.standardizing import Scaling
from daskweak._kernels.matrices import squared_norms
from daskweak._types import Float64s, Floats, Ints

_MOST_CENTERS = 512
_RIDGE = 0.1  # for features with a total variance of 1


class Labels(NamedTuple):
    """For each bag."""

    codes: Ints
    weights: Float64s
    groups: Ints
    folds: Ints


def linear_ridge(features: Floats, labels: Labels) -> tuple[LinearModel, Float64s]:
    """Least squares for the classes' indicators, and each fold's scores by the other folds."""
    targets = np.eye(labels.codes.max() + 1)[labels.codes]
    origin = features.mean(axis=0, dtype=np.float64)
    folds = [np.flatnonzero(labels.folds == fold) for fold in np.unique(labels.folds)]

    # A fold at a time, since copies of the whole table would be the peak of a fit's memory.
    def design(own: Ints) -> Float64s:
        return np.column_stack([features[own] - origin, np.ones(len(own))])

    def normal_equations(own: Ints) -> tuple[Float64s, Float64s, float]:
        Z = design(own)
        weighted = Z.T * labels.weights[own]
        return weighted @ Z, weighted @ targets[own], squared_norms(Z[:, :-1]).sum()

    parts = [normal_equations(own) for own in folds]
    gram, moments, squares = (reduce(np.add, terms) for terms in zip(*parts, strict=True))
    penalty = _RIDGE * (squares / len(features) or 1)
    gram += np.diag(np.append(np.full(len(origin), penalty), 0))
    held_out = np.empty_like(targets)
    for own, (own_gram, own_moments, _) in zip(folds, parts, strict=True):
        factor = cho_factor(gram - own_gram, check_finite=False)
        held_out[own] = design(own) @ cho_solve(factor, moments - own_moments)
    theta = cho_solve(cho_factor(gram), moments)
    return LinearModel(theta[:-1].T.copy(), theta[-1] - origin @ theta[:-1]), held_out


def kernel_ridge(
    vectors: Floats, labels: Labels, gamma: float, rng: Generator
) -> tuple[KernelModel, Float64s]:
    """The same with the Gaussian kernel. γ is relative to the mean squared distance."""
    X = vectors[np.sort(rng.permutation(len(vectors))[:_MOST_CENTERS])].astype(np.float64)
    factor = np.sqrt(gamma / (2 * X.var(axis=0).sum() or 1))
    similarities = Similarities.to(X, Scaling(X.mean(axis=0), np.full(X.shape[1], factor)))
    whitening = NystromMap.on(similarities.points, 1).whitening
    features = KernelModel(similarities, whitening, np.zeros(whitening.shape[1]))
    model, held_out = linear_ridge(features.scores(vectors), labels)
    return KernelModel(similarities, whitening @ model.coefficients.T, model.intercepts), held_out
