"""The transition matrix that best explains some labels, given scores of the true classes."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax, xlogy

from daskweak._kernels.matrices import shares_of, sums_by
from daskweak._types import Float64s, Ints

_STEPS, _TOL = 50, 1e-6
_SHARPEST = 20.0
_TINY = 1e-12
# A mistake that fewer rows than this are expected to show is taken not to happen.
_LEAST_COUNT = 0.25
# A matrix that is closer to having no inverse says little about the classes.
_LEAST_SINGULAR_VALUE = 0.05


class Scored(NamedTuple):
    scores: Float64s  # (n_classes, n)
    y: Ints
    weights: Float64s

    def loss(self, transitions: Float64s) -> float:
        """The forward loss."""
        joint = softmax(self.scores, axis=0) * transitions.take(self.y, axis=1)
        return float(-self.weights @ np.log(joint.sum(axis=0) + _TINY))

    @property
    def blind_loss(self) -> float:
        """The loss of guessing by the labels' shares alone."""
        counts = sums_by(self.y, self.weights)
        return float(-xlogy(counts, counts / counts.sum()).sum())

    def residuals(self, transitions: Float64s) -> Float64s:
        """(n, n_classes): each row's label, less the chances of the labels."""
        return np.eye(len(transitions))[self.y] - softmax(self.scores, axis=0).T @ transitions


class Estimate(NamedTuple):
    transitions: Float64s
    loss: float


def doubted(transitions: Float64s, share: float) -> Float64s:
    """As if this share of the labels were then drawn at random."""
    return (1 - share) * transitions + share / len(transitions)


def likeliest(scored: Scored, start: Float64s) -> Estimate:
    """The transitions with the least forward loss. A chance that is 0 in `start` stays 0.

    The scores may be sharpened and shifted too: they were fitted to other transitions, and taking
    turns with them would need many more rounds. The unknowns are the square roots of the expected
    counts, in which the likelihood is about equally steep every way.
    """
    scores, y, weights = scored
    k, counts = len(scores), sums_by(y, weights, len(scores)) + 1
    unit, units = np.sqrt(counts.sum()), np.sqrt(counts)

    def unpack(x: Float64s) -> tuple[float, Float64s, Float64s]:
        return np.exp(x[0] / unit), x[1 : k + 1] / units, x[k + 1 :].reshape(k, k)

    def evaluate(x: Float64s) -> tuple[float, Float64s]:
        sharpness, shifts, roots = unpack(x)
        norms = (roots**2).sum(axis=1, keepdims=True)
        transitions, q = roots**2 / norms, softmax(sharpness * scores + shifts[:, None], axis=0)
        joint = q * transitions.take(y, axis=1)
        chances = joint.sum(axis=0)
        ratios = weights / (chances + _TINY)
        slopes = (q * chances - joint) * ratios
        pulls = np.array([sums_by(y, line * ratios, k) for line in q])
        pulls -= (pulls * transitions).sum(axis=1, keepdims=True)
        gradient = (
            sharpness * np.vdot(slopes, scores) / unit,
            slopes.sum(axis=1) / units,
            (-2 * roots * pulls / norms).ravel(),
        )
        return -weights @ np.log(chances + _TINY), np.hstack(gradient)

    reach = unit * np.log(_SHARPEST)
    found = minimize(
        evaluate,
        np.append(np.zeros(k + 1), np.sqrt(start * counts[:, None])),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-reach, reach)] + [(None, None)] * (k + k * k),
        options={"maxiter": _STEPS, "ftol": _TOL},
    )
    *_, roots = unpack(found.x)
    return Estimate(_plausible(shares_of(roots**2), counts), found.fun)


def confusions(scored: Scored) -> Estimate:
    """The likeliest transitions if each row's highest score is surely its class."""
    scores, y, weights = scored
    k = len(scores)
    counts = sums_by(scores.argmax(axis=0) * k + y, weights, k * k).reshape(k, k)
    transitions = shares_of(counts + _TINY * np.eye(k))
    return Estimate(_plausible(transitions, counts.sum(axis=1)), -xlogy(counts, transitions).sum())


def _plausible(transitions: Float64s, counts: Float64s) -> Float64s:
    """Without the mistakes that no row shows, or that would leave the classes unrecognisable."""
    identity = np.eye(len(counts))
    # A class that is mostly labelled as another is rather one that the model fails to find.
    is_lost = transitions.diagonal() <= (transitions * (1 - identity)).max(axis=1)
    is_shown = transitions * counts[:, None] >= _LEAST_COUNT * (1 - identity)
    transitions = shares_of(np.where(is_lost[:, None], identity, transitions * is_shown))
    while np.linalg.norm(transitions, -2) < _LEAST_SINGULAR_VALUE:
        transitions += _LEAST_SINGULAR_VALUE * (identity - transitions)
    return transitions
