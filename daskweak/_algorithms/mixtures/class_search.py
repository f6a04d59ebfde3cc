"""Where semi-supervised EM starts: the best of some guesses and shapes, converged on a sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers.lloyd import SAME_ERROR, refine
from daskweak._algorithms.centers.seeding import plus_plus
from daskweak._algorithms.mixtures import em
from daskweak._algorithms.mixtures.class_shares import ClassShares
from daskweak._algorithms.mixtures.covariances import COVARIANCE_TYPES, CovarianceType
from daskweak._algorithms.mixtures.em import Start
from daskweak._algorithms.mixtures.guesses import Guesser, Standard, credible, guessers
from daskweak._algorithms.mixtures.mixture import Mixture
from daskweak._algorithms.mixtures.regularisation import Regulariser, spread
from daskweak._algorithms.mixtures.starts import clusters_of
from daskweak._algorithms.outliers import blanked, glimpse
from daskweak._algorithms.partly_labelled import (
    discounted_sample,
    label_counts,
    sample_with_labels,
    split,
)
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._engine import Block, Rows, Sample, new_seed, sample_size
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

_SAMPLE_ROWS, _LEAST_ROWS_PER_CLASS = 2**14, 32
_SAMPLE_STEPS = 100
_SIZES = (1, 3, 8)
_ROWS_PER_COMPONENT = 20
_KMEANS_STEPS = 8
# Matrices are only tried with this many rows a feature for each, and if a pass sums so few values.
_ROWS_PER_FEATURE, _MOST_ENTRIES = 2, 2**21
# Of each feature's variance within the classes. Much less lets EM chase ties and thin subspaces.
_RIDGE = 0.01
# As a last resort, the unlabelled rows get this share of the labelled rows' total weight.
_LAST_RESORT = 0.1


@dataclass(frozen=True)
class ClassSearch:
    """None leaves a choice to the data."""

    data: Sample
    n_classes: int
    size: int | None  # the components of a class
    kind: CovarianceType | None
    ridge: float | None

    def best(self, weight: float | None, tol: float, rng: Generator) -> tuple[em.Run, float]:
        """A run that has converged on the sample, and the unlabelled rows' weight in it.

        Where the mixture is a poor model of the data, its likeliest components are no classes. The
        labelled rows show that, so such runs lose. If all do, every shape is tried, and after that
        the weight is lowered.
        """
        codes, rules = np.asarray(self.data.y), guessers(self.data, self.n_classes, rng)
        # One ridge for all, or their likelihoods could not be compared.
        classes = clusters_of(self.data, rules[0](codes), self.n_classes, diagonal=True)
        variances = spread(self.data.X, classes)
        rules, standard = credible(rules, codes)
        shortlist = [self._best_shape(guess, variances, rng) for guess in rules]
        first = 1.0 if weight is None else weight
        runs = self._converged(shortlist, first, tol)
        if sound := self._sound(runs, standard):
            return self._winner(sound, first)
        others = [start for guess in rules for start in self._shapes(guess, _SIZES, variances, rng)]
        tried = self._converged(others, first, tol)
        # The last resort can't be checked, as it learns the labels by heart. A near miss is safer.
        if sound := self._sound(tried, standard) or self._sound(tried, standard, deviations=1.5):
            return self._winner(sound, first)
        if weight is not None:
            return self._winner(runs, weight)
        labelled, unlabelled = (float(part.weights.sum()) for part in split(self.data))
        last = min(_LAST_RESORT * labelled / max(unlabelled, 1), first)
        return self._winner(self._converged(shortlist, last, tol), last)

    def _converged(self, starts: list[Start], weight: float, tol: float) -> list[em.Run]:
        rows = discounted_sample(self.data, weight).rows()
        return [em.converge(rows, [em.start(*start, _SAMPLE_STEPS)], tol) for start in starts]

    def _sound(self, runs: list[em.Run], standard: Standard, deviations: float = 1) -> list[em.Run]:
        X, y = self.data.X[standard.rows], np.asarray(self.data.y)[standard.rows]
        return [
            run
            for run in runs
            if standard.is_met(ClassShares(run.mixture).codes(X) != y, deviations)
        ]

    def _winner(self, runs: list[em.Run], weight: float) -> tuple[em.Run, float]:
        fits = [(run.mixture, run.lower_bound) for run in runs]
        return runs[_most_economical(fits, discounted_sample(self.data, weight).weights)], weight

    def _best_shape(self, guess: Guesser, variances: Float64s, rng: Generator) -> Start:
        sizes = _SIZES if guess.sees_shapes else _SIZES[:1]
        starts, rows = list(self._shapes(guess, sizes, variances, rng)), self.data.rows()
        fits = [(mixture, mixture.mean_log_likelihood(rows)) for mixture, _ in starts]
        return starts[_most_economical(fits, self.data.weights)]

    def _shapes(
        self, guess: Guesser, sizes: Sequence[int], variances: Float64s, rng: Generator
    ) -> Iterator[Start]:
        """A start for each number of components and each covariance type."""
        codes = guess(np.asarray(self.data.y))
        ridges = variances * _RIDGE if self.ridge is None else np.full_like(variances, self.ridge)
        for size in [self.size] if self.size else sizes:
            parts, owners = self._divide(guess.data, codes, size, rng)
            for kind in self._kinds(len(owners)):
                components = clusters_of(self.data, parts, len(owners), kind.diagonal)
                regulariser = Regulariser(kind, variances, ridges, owners, is_noise=True)
                yield regulariser.mixture(components)

    def _divide(self, data: Sample, codes: Ints, size: int, rng: Generator) -> tuple[Ints, Ints]:
        """Each row's component, by k-means within its class, and each component's class."""
        keys = codes.astype(np.int64) * size
        for code in range(self.n_classes):
            members = data[codes == code]
            k = min(size, len(members) // (1 if self.size else _ROWS_PER_COMPONENT))
            if k > 1:
                centers = refine(members.rows(), plus_plus(members, k, rng), _KMEANS_STEPS, tol=0)
                keys[codes == code] += Prototypes(centers, data.X.dtype).labels(members.X)
        present, parts = np.unique(keys, return_inverse=True)
        return parts, present // size

    def _kinds(self, k: int) -> list[CovarianceType]:
        n_rows, d = self.data.X.shape

        def is_affordable(kind: CovarianceType) -> bool:
            n_matrices = k if kind.pooled_axis is None else 1
            return n_rows >= _ROWS_PER_FEATURE * d * n_matrices and k * d**2 <= _MOST_ENTRIES

        if self.kind is not None:
            return [self.kind]
        return [kind for kind in COVARIANCE_TYPES.values() if kind.diagonal or is_affordable(kind)]


def _most_economical(fits: list[tuple[Mixture, float]], weights: Float64s) -> int:
    """Which mixture, with its mean log-likelihood, is best by Hannan and Quinn's criterion.

    The Bayesian one gives curved classes too few components, and Akaike's splits round ones.
    """
    n_rows = weights.sum() ** 2 / (weights @ weights)
    cost = np.log(np.log(n_rows + 2)) / n_rows
    merits = np.array([fit - cost * mixture.n_parameters for mixture, fit in fits])
    return int(np.argmax(merits >= merits.max() - SAME_ERROR))


def surveyed(rows: Rows, n_classes: int) -> tuple[Rows, Float64s]:
    """The rows without wild cells, and their `label_counts`. One pass, if there are none."""
    counts, columns, few = rows.reduce(_survey, n_classes, rows.n_rows)
    return blanked(rows, few, columns, counts)[0], counts


def _survey(
    block: Block, n_classes: int, n_rows: int
) -> tuple[Float64s, ColumnMoments, list[Sample]]:
    return label_counts(block, n_classes), ColumnMoments.of(block), glimpse(block, n_rows)


def search_sample(rows: Rows, counts: Float64s, weight: float | None, rng: Generator) -> Sample:
    """One pass: the rows to search on, given the unlabelled ones' weight."""
    size = sample_size(rows, _SAMPLE_ROWS, _LEAST_ROWS_PER_CLASS * len(counts))
    data = sample_with_labels(rows, counts, size, new_seed(rng))
    return split(data)[0] if weight == 0 else data
