"""Where EM starts: from a partition of a sample, and converged on that sample if it is small."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers import kmeans, seeding
from daskweak._algorithms.mixtures import em
from daskweak._algorithms.mixtures.agglomeration import merged_division
from daskweak._algorithms.mixtures.covariances import CovarianceType
from daskweak._algorithms.mixtures.mixture import Components, Mixture
from daskweak._algorithms.mixtures.regularisation import Regulariser, spread
from daskweak._engine import Rows, Sample, sample, sample_size
from daskweak._kernels.gaussians import group_moments
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Ints

METHODS = ("kmeans", "k-means++", "random_from_data", "random")

# A covariance from fewer rows than this for each feature fits its own rows so well that they stay.
_ROWS_PER_FEATURE = 32
_LEAST_ROWS = 2**14
_SAMPLE_STEPS, _TRIAL_STEPS = 100, 10
_CLEAR_GAIN = 0.02  # of the mean log-likelihood


@dataclass(frozen=True)
class Given:
    """The parts of a start that the user has fixed."""

    weights: Float64s | None = None
    means: Float64s | None = None
    covariances: Float64s | None = None

    @property
    def parts(self) -> dict[str, Float64s]:
        return {name: part for name, part in vars(self).items() if part is not None}

    def override(self, mixture: Mixture) -> Mixture:
        if self.covariances is not None:
            mixture = replace(mixture, factors=mixture.kind.factors(self.covariances))
        return replace(mixture, **self.parts)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Starts:
    """How to start EM with k components."""

    k: int
    kind: CovarianceType
    reg_covar: float | str
    method: str = "kmeans"
    given: Given = Given()

    def runs(
        self, rows: Rows, n_init: int, max_iter: int, tol: float, rng: Generator
    ) -> list[em.Run]:
        """`n_init` runs, or one if the means are given. At most two passes."""
        data, partitions = self._partitions(rows, n_init, rng)
        clusters = [clusters_of(data, labels, self.k, self.kind.diagonal) for labels in partitions]
        # One regulariser for all, or their likelihoods could not be compared.
        regulariser = Regulariser.of(self.kind, spread(data.X, clusters[0]), self.reg_covar)
        if self.method == "kmeans" and not self.given.parts:
            clusters[0] = self._or_merged(clusters[0], data, regulariser, rng)
        starts = [regulariser.mixture(components) for components in clusters]
        if self.given.covariances is not None:
            # What collapsed in the partition has no bearing on the given covariances.
            starts = [(mixture, regulariser) for mixture, _ in starts]
        if not self.given.parts and 2 * len(data) <= rows.n_rows:
            trials = [em.start(*start, _SAMPLE_STEPS) for start in starts]
            em.converge(data.rows(effort=self.k / 16), trials, tol)
            starts = [(trial.mixture, trial.regulariser) for trial in trials]
        return [em.start(self.given.override(mixture), own, max_iter) for mixture, own in starts]

    def _or_merged(
        self, usual: Components, data: Sample, regulariser: Regulariser, rng: Generator
    ) -> Components:
        """The start from merged pieces instead, if that is clearly likelier after a few steps."""
        if (labels := merged_division(data, self.k, rng)) is None:
            return usual
        rival = clusters_of(data, labels, self.k, self.kind.diagonal)
        # Or a component that lies flat on one value of a rounded column would win any trial.
        ridges = np.maximum(regulariser.ridges, _rounding_variances(data.X))
        judge = replace(regulariser, ridges=ridges, is_noise=True)
        ours, theirs = (em.start(*judge.mixture(start), _TRIAL_STEPS) for start in (usual, rival))
        em.converge(data.rows(), [ours, theirs], _CLEAR_GAIN / 10)
        by_chance = ours.mixture.n_parameters / self.k / len(data)
        return rival if theirs.lower_bound > ours.lower_bound + _CLEAR_GAIN + by_chance else usual

    def _partitions(self, rows: Rows, n_init: int, rng: Generator) -> tuple[Sample, list[Ints]]:
        n_features = 1 if self.kind.diagonal else rows.n_features
        each = max(_ROWS_PER_FEATURE * n_features, 2 * seeding.ROWS_PER_CLUSTER)
        size = sample_size(rows, max(self.k * each, _LEAST_ROWS), self.k)
        if self.given.means is not None:
            # A given start leads to the same fit whatever the random state.
            data = sample(rows, size, seed=0)
            return data, [_nearest(data, self.given.means)]
        data = seeding.weighted_sample(rows, self.k, size, rng)
        return data, [self._partition(data, rng) for _ in range(n_init)]

    def _partition(self, data: Sample, rng: Generator) -> Ints:
        if self.method == "random":
            return rng.permutation(len(data)) % self.k
        choose = {
            "kmeans": kmeans.search,
            "k-means++": seeding.plus_plus,
            "random_from_data": seeding.random_rows,
        }[self.method]
        return _nearest(data, choose(data, self.k, rng))


def clusters_of(data: Sample, labels: Ints, k: int, diagonal: bool) -> Components:
    """The statistics of the rows with each label."""
    # About its heaviest row, a cluster's constant features have a variance of exactly 0.
    heaviest, by_weight = np.zeros(k, int), np.argsort(data.weights, kind="stable")
    heaviest[labels[by_weight]] = by_weight
    pivots = data.X[heaviest].astype(np.float64)
    return Components.of(group_moments(data.X, data.weights, labels, pivots, diagonal), pivots)


def _rounding_variances(X: Floats) -> Float64s:
    """Of an error that is uniform over each column's least step; 0 for a constant column."""
    steps = np.diff(np.sort(X, axis=0), axis=0).astype(np.float64)
    least = steps.min(axis=0, where=steps > 0, initial=steps.max())
    return np.where(steps.any(axis=0), least**2 / 12, 0)


def _nearest(data: Sample, centers: Float64s) -> Ints:
    return Prototypes(centers, data.X.dtype).labels(data.X)
