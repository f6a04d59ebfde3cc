"""The number of components, by adding and removing them on a sample for as long as BIC falls.

Growing from one component stalls early, so the start is the clusters that valleys part. There are
never fewer than those: BIC's price for a covariance matrix would merge clusters that lie far apart.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import entr

from daskweak._algorithms.centers import evidence, seeding
from daskweak._algorithms.centers.counting import Clusters, clusters_in, find_clusters
from daskweak._algorithms.centers.lloyd import refine
from daskweak._algorithms.mixtures import em
from daskweak._algorithms.mixtures.covariances import CovarianceType
from daskweak._algorithms.mixtures.mixture import Components, Mixture
from daskweak._algorithms.mixtures.regularisation import Regulariser, spread
from daskweak._algorithms.mixtures.starts import clusters_of
from daskweak._engine import Rows, Sample, logger
from daskweak._kernels.matrices import by_slabs, squared_norms, unit_rows
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Bools, Float64s, Ints

_STEPS = 40
# A component on fewer rows than this, or than two a feature, fits their accidents.
_LEAST_ROWS = 12
_MOST_ROUNDS = 30
_UNFIT_SHARE = 0.2
# With enough rows BIC buys a component for every flaw in a cluster's shape. So a split also pays
# this share of its halves' entropy, which two Gaussians three deviations apart can just afford.
# Halves with one centre may be no more than a cluster's core and tails, and pay all of it.
_OVERLAP_PRICE = 0.3
# Where the features' variances differ by more, the clusters may be in the narrow ones.
_LIKE_UNITS = 25


def choose(
    rows: Rows, kind: CovarianceType, reg_covar: float | str, rng: Generator
) -> tuple[Mixture, Regulariser]:
    """A start for EM on all rows, in the passes of `find_clusters`."""
    found = _in_any_units(find_clusters(rows, rng), rng)
    least = len(found.centers)
    em.require_room(rows, least, kind)
    clusters = clusters_of(found.data, found.labels, least, kind.diagonal)
    regulariser = Regulariser.of(kind, spread(found.data.X, clusters), reg_covar)
    if least == len(found.data):
        return regulariser.mixture(clusters)

    data, origins = evidence.smoothed(found.data, rng)
    # BIC takes the total weight for the number of rows.
    data = replace(data, weights=data.weights * data.weights.sum() / (data.weights @ data.weights))
    search = _Search(data, data.rows(effort=least / 16), regulariser, rng)
    start = search.fit(clusters_of(data, found.labels[origins], least, kind.diagonal))
    best = search.shrink(search.grow(start), least)
    logger.info("%d components for %d clusters", len(best.mixture.means), least)
    return regulariser.mixture(clusters if best is start else best.components)


def _in_any_units(found: Clusters, rng: Generator) -> Clusters:
    """These clusters, or those of the standardised rows if there are more."""
    data = found.data
    variances = data.X.var(axis=0, dtype=np.float64)
    varies = data.X.min(axis=0) < data.X.max(axis=0)
    if not varies.any() or variances.max() <= _LIKE_UNITS * variances[varies].min():
        return found
    scaled = clusters_in(replace(data, X=data.X[:, varies] / np.sqrt(variances[varies])), rng)
    return replace(scaled, data=data) if len(scaled.centers) > len(found.centers) else found


class _Fit(NamedTuple):
    mixture: Mixture
    components: Components
    labels: Ints
    bic: float
    n_slight: int  # the components with too few rows

    def beats(self, other: "_Fit") -> bool:
        return self.n_slight <= other.n_slight and self.bic < other.bic


class _Split(NamedTuple):
    gain: float
    component: int
    halves: Components


@dataclass(frozen=True)
class _Search:
    data: Sample
    rows: Rows
    regulariser: Regulariser
    rng: Generator

    @property
    def _least_rows(self) -> int:
        return max(_LEAST_ROWS, 0 if self.regulariser.kind.diagonal else 2 * self.rows.n_features)

    def fit(self, *starts: Components) -> _Fit:
        """EM from the best of these, until a step gains less than one unit of log-likelihood."""
        runs = [em.start(*self.regulariser.mixture(start), _STEPS) for start in starts]
        run = em.converge(self.rows, runs, 1 / self.rows.total_weight)
        labels = run.mixture.gaussians(np.float64).labels(self.data.X)
        sizes = np.bincount(labels, minlength=len(run.mixture.means))
        n_slight = int(np.count_nonzero(sizes < self._least_rows))
        components = em.statistics(self.rows, run)
        return _Fit(run.mixture, components, labels, run.mixture.bic(self.rows), n_slight)

    def grow(self, best: _Fit) -> _Fit:
        """Split all components whose own rows ask for it; if BIC rises, the better half of them."""
        candidates = list(range(len(best.mixture.means)))
        for _ in range(_MOST_ROUNDS):
            proposed = (self._split(best, j) for j in candidates)
            splits = sorted(filter(None, proposed), key=lambda split: -split.gain)
            candidates, n_taken = [split.component for split in splits], len(splits)
            while n_taken:
                if (trial := self.fit(_with_splits(best.components, splits[:n_taken]))).beats(best):
                    break
                n_taken //= 2
            else:
                break
            candidates += range(len(best.mixture.means), len(trial.mixture.means))
            best = trial
        return best

    def shrink(self, best: _Fit, least: int) -> _Fit:
        """Remove the component that the others can best stand in for, while BIC falls."""
        while (k := len(best.mixture.means)) > least:
            shares = best.mixture.gaussians(np.float64).shares
            left = 1 - by_slabs(shares, self.data.X, k, np.float64, k)
            losses = -self.data.weights @ np.log(left + 1e-12)
            losses += self.rows.total_weight * np.log1p(-best.mixture.weights)
            kept = np.arange(k) != np.argmin(losses)
            trial = self.fit(Components(*(part[kept] for part in best.components)))
            if not trial.beats(best):
                break
            best = trial
        return best

    def _split(self, fit: _Fit, j: int) -> _Split | None:
        """Two components for the rows of one, if they are worth their price."""
        data, diagonal = self.data[fit.labels == j], self.regulariser.kind.diagonal
        if len(data) < 2 * self._least_rows:
            return None
        local = replace(self, data=data, rows=data.rows())
        whole, _ = self.regulariser.mixture(
            clusters_of(data, np.zeros(len(data), int), 1, diagonal)
        )
        sides = [side for side in local._sides(whole) if side.any() and not side.all()]
        if not sides:
            return None
        halves = local.fit(*(clusters_of(data, side.astype(int), 2, diagonal) for side in sides))
        gain = whole.bic(local.rows) - halves.bic - _overlap_price(data, whole, halves.mixture)
        return _Split(gain, j, halves.components) if gain > 0 and not halves.n_slight else None

    def _sides(self, whole: Mixture) -> list[Bools]:
        """Ways to part the rows: by place, by how well they fit, and by direction."""
        offsets = self.data.X - whole.means
        whitened = _whitened(offsets, whole)
        misfits = squared_norms(whitened)
        unfit = misfits >= np.quantile(misfits, 1 - _UNFIT_SHARE)
        alignment = np.abs(unit_rows(whitened) @ self.rng.choice(whitened[unfit]))
        in_line = alignment > np.quantile(alignment, 1 - _UNFIT_SHARE)
        return [self._halves(offsets), self._halves(whitened), unfit, in_line]

    def _halves(self, X: Float64s) -> Bools:
        data = replace(self.data, X=X)
        centers = refine(data.rows(), seeding.plus_plus(data, 2, self.rng), _STEPS, 1e-4)
        return np.asarray(Prototypes(centers, np.float64).labels(X) == 1)


def _whitened(offsets: Float64s, gaussian: Mixture) -> Float64s:
    [factor] = gaussian.kind.stacked(gaussian.factors)
    return np.asarray(offsets * factor if gaussian.kind.diagonal else offsets @ factor)


def _overlap_price(data: Sample, whole: Mixture, halves: Mixture) -> float:
    """In the units of BIC. All of it is the penalty of the integrated completed likelihood."""
    entropy = data.weights @ entr(halves.gaussians(np.float64).shares(data.X)).sum(axis=1)
    distance = np.linalg.norm(_whitened(np.diff(halves.means, axis=0), whole))
    return float(2 * entropy * (_OVERLAP_PRICE if distance > 1 else 1))


def _with_splits(components: Components, splits: list[_Split]) -> Components:
    """One half takes its component's place, and the other comes last."""
    k = len(components.masses)
    result = Components(*(np.concatenate([part, part[: len(splits)]]) for part in components))
    for new, (_, j, halves) in enumerate(splits, k):
        result.masses[[j, new]] = components.masses[j] * halves.weights
        result.means[[j, new]], result.covariances[[j, new]] = halves.means, halves.covariances
    return result
