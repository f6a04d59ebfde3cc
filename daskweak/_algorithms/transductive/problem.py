"""From partly labelled rows and a user's choices to what the annealing works on."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.graphs.balance import likely_shares
from daskweak._algorithms.linear import solver
from daskweak._algorithms.linear.objective import Objective
from daskweak._algorithms.linear.rarity import Vote, rarity_penalties
from daskweak._algorithms.outliers import blanked, glimpse
from daskweak._algorithms.partly_labelled import label_counts, sample_with_labels, split
from daskweak._algorithms.propagation import propagator
from daskweak._algorithms.rbf_features import RbfFeatures
from daskweak._algorithms.standardizing import ColumnMoments, Scaling
from daskweak._algorithms.transductive.annealing import Annealer, Stage
from daskweak._algorithms.transductive.boundary import Boundary
from daskweak._engine import Block, Iterations, Rows, Sample, new_seed, sample, sample_size
from daskweak._types import Float64s, Ints

_SAMPLE_ROWS, _LEAST_ROWS_PER_CLASS = 2**14, 32
# A kernel as wide as the median distance, as is usual, can't see the gap between two clusters.
_REACH = 0.1
# By default an unlabelled row counts half, and all at most five times as much as the labels.
_MOST_WEIGHT, _MOST_TOTAL_WEIGHT = 0.5, 5
# Guessed shares may only move rows near the boundary; the margins of two classes differ by 4.
_BOUND_PER_CLASS = 0.05


def _survey(
    block: Block, n_classes: int, n_rows: int
) -> tuple[Float64s, ColumnMoments, Vote, list[Sample]]:
    counts = label_counts(block, n_classes)
    return counts, ColumnMoments.of(block), Vote.of(block), glimpse(block, n_rows)


@dataclass(frozen=True)
class Problem:
    """Rows in the space where the boundary is linear, and a sample of them."""

    rows: Rows
    data: Sample
    counts: Float64s  # see `label_counts`
    scaling: Scaling
    rarity: Float64s | float | None  # see `Objective.of`; None if the columns keep their units
    features: RbfFeatures | None = None
    hunch: Ints | None = None  # see `Annealer`

    @staticmethod
    def of(
        rows: Rows, n_classes: int, standardize: bool, n_derived: int, rng: Generator
    ) -> Problem:
        """Two passes, more for rare or wild ones. Samples leave room for `n_derived` features."""
        counts, columns, vote, few = rows.reduce(_survey, n_classes, rows.n_rows)
        rarity = rarity_penalties(rows, vote, columns.weight) if standardize else None
        if standardize:
            rows, columns = blanked(rows, few, columns, counts)
        sizes = (
            sample_size(each, _SAMPLE_ROWS, _LEAST_ROWS_PER_CLASS * n_classes)
            for each in (rows, rows.of(rows, n_derived))
        )
        data = sample_with_labels(rows, counts, min(sizes), new_seed(rng))
        return Problem(rows, data, counts, columns.scaling(), rarity)

    def with_rbf_kernel(self, n_landmarks: int, gamma: float | None, rng: Generator) -> Problem:
        few = self.data.rows()
        scaling = replace(self.scaling, factors=self.scaling.factors * self._spreads)
        drawn = sample(few, n_landmarks, new_seed(rng))
        features = RbfFeatures.on(drawn, scaling, self.rarity is not None, gamma, _REACH)
        data = replace(self.data, X=features(self.data.X))
        scaling = data.rows().reduce(ColumnMoments.of).scaling()
        rows = self.rows if self._is_small else features.of(self.rows)
        hunch = propagator(data.X, len(self.counts) - 1, rng)(np.asarray(data.y))
        return Problem(rows, data, self.counts, scaling, None, features, hunch)

    def solve(
        self, C: float, weight: float | None, shares: Float64s | None, tol: float, loop: Iterations
    ) -> Boundary:
        """None leaves the unlabelled rows' weight, or the classes' shares, to the data."""
        labelled, n_unlabelled = self.counts[:-1], max(self.counts[-1], 1)
        if weight is None:
            weight = min(_MOST_WEIGHT, _MOST_TOTAL_WEIGHT * labelled.sum() / n_unlabelled)
        bound = _BOUND_PER_CLASS * len(labelled) if shares is None else np.inf
        shares = likely_shares(labelled) if shares is None else shares
        goal = Stage(weight, bound)
        annealer = Annealer(self.data, self._objective(C), shares, goal, tol, self.hunch)
        model = annealer.solve(None if self._is_small else self.rows, loop)
        # Every label vouches for every boundary, so a class's own few don't set its doubt.
        examples, ones = split(self.data)[0].rows(), np.ones_like(labelled)
        sharpness = solver.calibrate(examples, model, ones, ones * labelled.sum())
        return Boundary(self.features, model, sharpness)

    def _objective(self, C: float) -> Objective:
        if self.rarity is not None:
            # As if the rows had a mean squared length of 1, so C means the same for both kernels.
            C /= np.sum((self.scaling.factors > 0) * self._spreads**2) or 1
        return Objective.of(
            "squared_hinge",
            np.full(len(self.counts) - 1, float(C)),
            self.scaling,
            standardize=self.rarity is not None,
            fit_intercept=True,
            rarity=1.0 if self.rarity is None else self.rarity,
        )

    @property
    def _spreads(self) -> Float64s | float:
        """Those that standardising leaves the columns: less than 1 for rare ones."""
        return 1.0 if self.rarity is None else self.rarity**-0.5

    @property
    def _is_small(self) -> bool:
        return len(self.data) == self.rows.n_rows
