"""Expectation–maximisation for Gaussian mixtures: exact, one pass an iteration for all starts.

A pass sums each component's moments about its old mean, so that the variances are not differences
of large numbers. It leaves no state in the blocks. Where rows and components have classes, a row
with one is shared only among the components of its class.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from daskweak._algorithms.centers.lloyd import SAME_ERROR
from daskweak._algorithms.mixtures.covariances import CovarianceType
from daskweak._algorithms.mixtures.mixture import Components, Mixture
from daskweak._algorithms.mixtures.regularisation import Regulariser
from daskweak._engine import Block, Iterations, Rows, require_memory
from daskweak._kernels.gaussians import Gaussians, Moments
from daskweak._types import Float64s

Start: TypeAlias = tuple[Mixture, Regulariser]

# A mean that moves this many of its new standard deviations costs their squares six digits.
_LONGEST_MOVE = 1e3
# For each entry of a covariance: it, its factor, a pass's sums, and those of the next step.
_ENTRY_BYTES = 40


@dataclass
class Run:
    """One start and where it has got to."""

    mixture: Mixture
    regulariser: Regulariser
    loop: Iterations
    lower_bound: float = -np.inf  # the mean log-likelihood before the last step


def require_room(rows: Rows, k: int, kind: CovarianceType) -> None:
    """For k components, before any pass. Tied ones are summed apart too."""
    d = rows.n_features
    what, n_entries, remedy = (
        (f"Variances of {d:,} features", d, "Lower n_components, or reduce the features first.")
        if kind.diagonal
        else (
            f"Covariance matrices of {d:,} features",
            d * d,
            "Use covariance_type='diag', lower n_components, or reduce the features first.",
        )
    )
    nbytes = _ENTRY_BYTES * k * n_entries
    require_memory(f"{what}, {k:,} of them,", nbytes, remedy, rows.scheduler)


def start(mixture: Mixture, regulariser: Regulariser, max_iter: int) -> Run:
    return Run(mixture, regulariser, Iterations("EM", max_iter))


def converge(rows: Rows, runs: Sequence[Run], tol: float) -> Run:
    """Step each run until its mean log-likelihood changes by less than `tol`. Returns the best."""
    while active := [run for run in runs if not run.loop.done]:
        expected = _expect(rows, active, [run.mixture.means for run in active])
        for run, (bound, components) in zip(active, expected, strict=True):
            if _moved_too_far(run, components):
                [(_, components)] = _expect(rows, [run], [components.means])
            # A component that is refilled now has yet to show what it can gain.
            settled = abs(bound - run.lower_bound) < tol and not components.empty.any()
            run.mixture, run.regulariser = run.regulariser.mixture(components)
            run.lower_bound = bound
            run.loop.record(bound, converged=settled)
    highest = max(run.lower_bound for run in runs)
    return next(run for run in runs if run.lower_bound >= highest - SAME_ERROR)


def statistics(rows: Rows, run: Run) -> Components:
    """One pass: the statistics of each component's shares of the rows."""
    return _expect(rows, [run], [run.mixture.means])[0][1]


def _block_moments(
    block: Block, steps: Sequence[tuple[Gaussians, Float64s]]
) -> tuple[tuple[float, Moments], ...]:
    return tuple(
        gaussians.moments(block.X, block.weights, pivots, block.y) for gaussians, pivots in steps
    )


def _expect(
    rows: Rows, runs: Sequence[Run], pivots: Sequence[Float64s]
) -> list[tuple[float, Components]]:
    """One pass: each run's mean log-likelihood and components, from moments about its pivots."""
    steps = list(zip((run.mixture.gaussians(rows.dtype) for run in runs), pivots, strict=True))
    sums = rows.reduce(_block_moments, steps)
    return [
        (float(total / rows.total_weight), Components.of(moments, about))
        for (total, moments), about in zip(sums, pivots, strict=True)
    ]


def _moved_too_far(run: Run, components: Components) -> bool:
    """Whether the pass must be repeated about the new means, as after a start far from the data."""
    variances = np.maximum(components.variances, 0) + run.regulariser.least_variances
    return bool(np.any((components.means - run.mixture.means) ** 2 > _LONGEST_MOVE**2 * variances))
