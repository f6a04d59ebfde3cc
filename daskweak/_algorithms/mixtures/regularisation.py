"""EM's M step: from the components' statistics to a mixture that is never degenerate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from daskweak._algorithms.mixtures.covariances import CovarianceType, diagonals
from daskweak._algorithms.mixtures.mixture import Components, Mixture
from daskweak._engine import logger
from daskweak._types import Bools, Float64s, Floats, Ints

# The default ridge, as a share of a variance: on standardised data, scikit-learn's default.
_RELATIVE_RIDGE = 1e-6
# A variance is only rounding below this share of the one that it was subtracted from.
_CANCELLED = 1e-13
# It is also nothing below this share of the data's spread.
_VANISHED = 1e-24
# With any less, those shares and their inverses would leave the range of float64.
_LEAST_SPREAD = 1e-260


def spread(X: Floats, clusters: Components) -> Float64s:
    """A positive variance for each feature, which scales with X and ignores shifts.

    It is the variance within the clusters of X, since the total variance of narrow clusters far
    apart says nothing of their widths. A feature that has none falls back on its total variance,
    and a constant one on the other features.
    """
    weights, varies = clusters.weights, X.min(axis=0) < X.max(axis=0)
    if not varies.any():
        return np.ones(X.shape[1])
    within = weights @ clusters.variances
    total = within + weights @ (clusters.means - weights @ clusters.means) ** 2
    variances = np.where(within > total * _VANISHED, within, total)
    if (vanishing := varies & (variances < _LEAST_SPREAD)).any():
        raise ValueError(
            f"Column {np.argmax(vanishing)} of X varies by less than {_LEAST_SPREAD**0.5:g}, "
            "too little for covariances in float64. Scale X up."
        )
    return np.where(varies, variances, variances[varies].mean())


@dataclass(frozen=True)
class Regulariser:
    """What is added to the variances. A component that collapses gets more, for good.

    If that lasted only one step, the component would collapse again and EM would never settle.
    """

    kind: CovarianceType
    spread: Float64s  # (d,)
    ridges: Float64s  # (d,), or (k, d) once a component has collapsed
    owners: Ints | None = None  # (k,): each component's class
    is_noise: bool = False  # whether the E step, too, takes the ridges for noise on every row

    @staticmethod
    def of(kind: CovarianceType, spread: Float64s, reg_covar: float | str) -> Regulariser:
        ridges = (
            spread * _RELATIVE_RIDGE if reg_covar == "auto" else np.full_like(spread, reg_covar)
        )
        return Regulariser(kind, spread, ridges)

    @property
    def least_variances(self) -> Float64s:
        """Errors that are small beside these have no effect on a mixture."""
        return self.ridges + _VANISHED * self.spread

    def mixture(self, components: Components) -> tuple[Mixture, Regulariser]:
        """The most likely mixture, and the regulariser for the next step."""
        components = _fill_empty(components, self.spread, self.owners)
        weights, covariances = components.weights, components.covariances.copy()
        diagonals(covariances)[:] += self.ridges
        pooled = self.kind.pooled(covariances, weights)
        mixture = Mixture(
            self.kind, weights, components.means, pooled, self.kind.factors(pooled), self.owners
        )
        collapsed = self._collapsed(mixture)
        if not collapsed.any():
            return replace(mixture, handicaps=self._handicaps(mixture)), self
        logger.info("Components %s collapsed; their variances get a floor.", collapsed.nonzero()[0])
        raised = np.maximum(self.spread, np.abs(components.variances)) * _RELATIVE_RIDGE
        ridges = np.where(collapsed[:, None], np.maximum(raised, 10 * self.ridges), self.ridges)
        return replace(self, ridges=ridges).mixture(components)

    def _handicaps(self, mixture: Mixture) -> Float64s | float:
        """½ tr(Σ⁻¹ ridges): what the noise costs each component in expected log density.

        With it, adding the ridges is an exact M step, so however large they are EM never descends.
        """
        if not self.is_noise:
            return 0.0
        squares = self.kind.stacked(mixture.factors) ** 2
        precisions = squares if self.kind.diagonal else squares.sum(axis=2)
        return (precisions * self.ridges).sum(axis=1) / 2

    def _collapsed(self, mixture: Mixture) -> Bools:
        """Whether a component has a feature that the earlier ones determine, up to rounding."""
        variances = diagonals(self.kind.stacked(mixture.covariances))
        residuals = diagonals(self.kind.stacked(mixture.factors)) ** -2.0
        sound = (residuals > _CANCELLED * variances + _VANISHED * self.spread).all(axis=1)
        return np.broadcast_to(~sound, mixture.weights.shape)


def _fill_empty(components: Components, spread: Float64s, owners: Ints | None) -> Components:
    """Give each empty component half of the one of its class that has the most scatter."""
    empty = np.flatnonzero(components.empty)
    if len(empty) == 0:
        return components
    logger.info("Components %s have no rows; each takes half of another.", empty)
    masses, means, covariances = filled = Components(*(part.copy() for part in components))
    for j in empty:
        # With the floor, mass decides among components that are single points.
        widths = np.maximum(filled.variances / spread, _RELATIVE_RIDGE)
        is_kin = True if owners is None else owners == owners[j]
        donor = np.argmax(is_kin * masses * widths.sum(axis=1))
        masses[donor] /= 2
        for part in filled:
            part[j] = part[donor]
        step = _deviation(covariances[donor], np.argmax(widths[donor])) / 2
        means[[donor, j]] += -step, step
    return filled


def _deviation(covariance: Float64s, feature: np.intp) -> Float64s:
    """One standard deviation of a feature. The others follow it, to stay in a flat component."""
    if covariance.ndim == 2:
        column = covariance[feature]
    else:
        column = covariance * (np.arange(len(covariance)) == feature)
    return column / np.sqrt(column[feature]) if column[feature] > 0 else np.zeros_like(column)
