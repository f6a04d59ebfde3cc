"""k-means around Lloyd's algorithm: where to start it, and what fitted centres do."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from sklearn.exceptions import ConvergenceWarning

from daskweak._algorithms.centers import seeding
from daskweak._algorithms.centers.breathing import breathe
from daskweak._algorithms.centers.lloyd import lloyd, means
from daskweak._engine import (
    Block,
    Rows,
    Sample,
    new_seed,
    require_memory,
    sample,
    sample_size,
    warn,
)
from daskweak._kernels.matrices import by_slabs, unit_rows
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Floats, Ints, Matrix

STARTS = ("auto", "k-means++", "random")

# Between the search and all rows comes a sample this much larger, where iterations are still cheap.
_GROWTH = 8
_SAMPLE_STEPS = 100
_SAMPLE_TOL = 1e-4
_CLEAR_STEPS = 4
# For each value of a centre: its tables, a pass's sums, and the search's spare centres.
_CENTER_BYTES = 80


def require_room(rows: Rows, k: int, parameter: str) -> None:
    """For k centres, which the user's `parameter` asks for, before any pass."""
    require_memory(
        f"{k:,} centres of {rows.n_features:,} features",
        _CENTER_BYTES * k * rows.n_features,
        f"Lower {parameter}, or reduce the features first.",
        rows.scheduler,
    )


def warn_of_empty(n_filled: int, k: int) -> None:
    warn(
        f"Only {n_filled} of the {k} clusters have rows. "
        "X may have too few distinct rows: lower n_clusters.",
        ConvergenceWarning,
    )


def starts(
    rows: Rows, k: int, init: str, n_init: int, rng: Generator, spherical: bool = False
) -> list[Float64s]:
    """`n_init` independent sets of k centres, from at most two passes."""
    size = sample_size(rows, seeding.search_size(k), k)
    if init == "random":
        data = sample(rows, size, new_seed(rng))
        return [seeding.random_rows(data, k, rng) for _ in range(n_init)]
    if init == "k-means++":
        data = seeding.weighted_sample(rows, k, size, rng)
        return [seeding.plus_plus(data, k, rng) for _ in range(n_init)]
    larger = sample_size(rows, min(_GROWTH * size, rows.n_rows // 4), size)
    data = seeding.weighted_sample(rows, k, larger, rng)
    return [search(data, k, rng, spherical) for _ in range(n_init)]


def search(data: Sample, k: int, rng: Generator, spherical: bool = False) -> Float64s:
    """The best centres that we can find for a sample: searched on part of it, converged on all."""
    rows, size = data.rows(effort=k / 512), seeding.search_size(k)
    part = data if len(data) < 2 * size else seeding.weighted_sample(rows, k, size, rng)
    centers, depth = seeding.plus_plus(part, k, rng), max(k // 4, min(k, 4))
    if k > 1:
        centers = breathe(part, centers, depth, rng, spherical)
    with lloyd(rows, spherical) as solver:
        run = solver.start(centers, _SAMPLE_STEPS)
        solver.converge([run], _SAMPLE_TOL)
    if part is data or len(run.loop) <= _CLEAR_STEPS:
        return run.centers
    # The centres had far to go, so the clusters overlap, and in the part's noise two that share a
    # centre can pass for one.
    return breathe(data, run.centers, depth, rng, spherical)


@dataclass(frozen=True)
class Centers:
    """Fitted centres as functions of a block of rows."""

    points: Floats
    spherical: bool = False

    def labels(self, X: Matrix) -> Ints:
        return Prototypes(self.points, X.dtype).labels(unit_rows(X) if self.spherical else X)

    def distances(self, X: Matrix) -> Floats:
        prototypes = Prototypes(self.points, X.dtype)

        def of_slab(slab: Matrix) -> Float64s:
            if self.spherical:
                return prototypes.squared_distances(unit_rows(slab)) / 2
            return np.sqrt(prototypes.squared_distances(slab))

        return by_slabs(of_slab, X, len(self.points), X.dtype, sum(self.points.shape))


def _squared_error(block: Block, centers: Prototypes) -> float:
    return float(block.weighted(centers.errors(block.X)).sum())


def squared_error(rows: Rows, centers: Floats) -> float:
    """One pass: the weighted squared distance of all rows to their nearest centres."""
    return rows.reduce(_squared_error, Prototypes(centers, rows.dtype))


def absorb(rows: Rows, centers: Centers, weights: Float64s) -> tuple[Floats, Float64s]:
    """One pass: the centres and cluster weights once `rows` have joined their nearest clusters."""
    with lloyd(rows) as solver:
        run = solver.start(centers.points.astype(np.float64), max_iter=1)
        [batch] = solver.totals([run])
    offsets = batch.offsets + weights[:, None] * (run.centers - run.origin)
    weights = weights + batch.weights
    moved = means(run.centers, run.origin, offsets, weights, centers.spherical)
    return moved.astype(centers.points.dtype), weights
