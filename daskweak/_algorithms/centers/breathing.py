"""Escaping k-means' local minima on a sample, after breathing k-means (Fritzke, 2020).

A breath adds centres to the clusters with the most error, lets Lloyd's algorithm settle, removes as
many of the least useful centres, and settles again. It is kept if the error falls.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.centers.lloyd import SAME_ERROR, refine
from daskweak._engine import Iterations, Rows, Sample
from daskweak._kernels.matrices import dense, sums_by
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

# A few steps show whether a move pays; converging is left to the end.
_SETTLING_STEPS = 6
_SETTLING_TOL = 1e-3
# A breath counts as a success if it saves this share of an average cluster's error.
_LEAST_GAIN = 0.05
_MOST_BREATHS = 60


@dataclass(frozen=True)
class _Solution:
    centers: Float64s
    labels: Ints
    errors: Float64s  # each row's weighted squared distance
    utilities: Float64s  # what removing each centre would add to the error

    @property
    def error(self) -> float:
        return float(self.errors.sum())


def _settle(data: Sample, rows: Rows, centers: Float64s, spherical: bool) -> _Solution:
    centers = refine(rows, centers, _SETTLING_STEPS, _SETTLING_TOL, spherical)
    prototypes = Prototypes(centers, rows.dtype)
    labels, _, far = prototypes.nearest(data.X)
    errors = data.weights * prototypes.errors(data.X, labels)
    fallback = data.weights * (far.astype(np.float64) / prototypes.scale) ** 2
    return _Solution(centers, labels, errors, sums_by(labels, fallback - errors, len(centers)))


def _breathe_in(data: Sample, solution: _Solution, depth: int, rng: Generator) -> Float64s:
    """One more centre in each of the worst clusters, on a row drawn by its error."""
    worst = np.argsort(-sums_by(solution.labels, solution.errors), kind="stable")[:depth]
    race = solution.errors / rng.standard_exponential(len(data))
    winners = np.zeros(len(solution.centers))
    np.maximum.at(winners, solution.labels, race)
    chosen = (race == winners[solution.labels]) & (race > 0) & np.isin(solution.labels, worst)
    return np.vstack([solution.centers, dense(data.X[np.flatnonzero(chosen)])])


def _breathe_out(solution: _Solution, k: int) -> Float64s:
    """The k most useful centres. Two close ones each look useless, so only one of them may go."""
    centers = solution.centers
    kept, needed = np.ones(len(centers), bool), np.zeros(len(centers), bool)
    prototypes = Prototypes(centers, np.float64)
    for _ in range(len(centers) - k):
        free = np.flatnonzero(kept & ~needed if (kept & ~needed).any() else kept)
        gone = free[np.argmin(solution.utilities[free])]
        kept[gone] = False
        distances = prototypes.errors(centers, np.full(len(centers), gone, np.int32))
        needed[np.argmin(np.where(kept, distances, np.inf))] = True
    return centers[kept]


def breathe(
    data: Sample, centers: Float64s, depth: int, rng: Generator, spherical: bool = False
) -> Float64s:
    """Centres in a deeper minimum of the sample's error; breaths start `depth` centres deep."""
    k, rows = len(centers), data.rows(effort=len(centers) / 512)
    best, loop = _settle(data, rows, centers, spherical), Iterations("breathing", _MOST_BREATHS)
    for _ in loop:
        wide = _settle(data, rows, _breathe_in(data, best, depth, rng), spherical)
        trial = _settle(data, rows, _breathe_out(wide, k), spherical)
        if not trial.error < best.error * (1 - _LEAST_GAIN / k):
            depth //= 2
        if trial.error < best.error * (1 - SAME_ERROR):
            best = trial
        loop.record(best.error, converged=depth == 0 or best.error == 0)
    return best.centers
