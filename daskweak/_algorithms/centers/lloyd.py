"""Lloyd's algorithm: move each centre to the mean of its rows, until they settle."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from daskweak._algorithms.centers.assignment import Step, Totals
from daskweak._engine import Block, Blocks, Iterations, Rows, Sample, Scratch, scratch_for
from daskweak._kernels.matrices import dense, unit_rows
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

SAME_ERROR = 1e-9
"""Errors this close are one solution; choosing by rounding would only renumber its clusters."""

# With momentum, a run also ends once a step lowers the error by less than this times `tol`.
_LEAST_GAIN = 0.2
_WIDEST_RANGE = 1e38


def _totals(block: Block, steps: Sequence[Step]) -> tuple[Totals, ...]:
    return tuple(step.totals(block) for step in steps)


def _inertias(block: Block, steps: Sequence[Step]) -> tuple[tuple[float, Float64s], ...]:
    return tuple(step.inertia(block) for step in steps)


def _labels(block: Block, step: Step) -> Ints:
    return step.labels(block)


class _Outlier(NamedTuple):
    error: float
    label: int
    row: Sample


def _outliers(block: Block, step: Step, count: int) -> list[_Outlier]:
    labels = step.labels(block)
    errors = step.centers.errors(block.X, labels) * (block.weighted(np.ones(len(block))) > 0)
    rows = np.argsort(-errors, kind="stable")[:count]
    return [
        _Outlier(errors[i], labels[i], Sample.of(block, i[None])) for i in rows if errors[i] > 0
    ]


def _farthest(count: int, left: list[_Outlier], right: list[_Outlier]) -> list[_Outlier]:
    return sorted(left + right, key=lambda outlier: -outlier.error)[:count]


class Run:
    """The textbook iteration from one start. `Lloyd.measure` sets `inertia` and `weights`."""

    inertia: float
    weights: Float64s
    scatter = 0.0

    def __init__(self, number: int, centers: Float64s, origin: Float64s, max_iter: int) -> None:
        self.number, self.centers, self.origin = number, centers, origin
        self.loop = Iterations("k-means", max_iter)

    def advance(self, means: Float64s, totals: Totals, tol: float) -> None:
        """End when the squared shift is at most `tol` times the mean variance of the features."""
        weight, shift = totals.weights.sum(), np.sum((means - self.centers) ** 2)
        mean = np.broadcast_to(totals.offsets.sum(axis=0) / weight, means.shape)
        variance = totals.squared_error(mean) / weight / means.shape[1]
        self.centers = means
        self.loop.record(shift, converged=shift <= tol * variance)


class _RunWithMomentum(Run):
    """Nesterov's momentum, dropped whenever the error rises.

    Where clusters overlap, centres creep the same way for hundreds of steps; this takes about a
    fifth as many. The shift is judged by the variance within clusters, however far apart they are.
    """

    _means: Float64s | None = None
    _error, _age = np.inf, 0

    def advance(self, means: Float64s, totals: Totals, tol: float) -> None:
        error, shift = (
            totals.squared_error(means - self.origin),
            np.sum((means - self.centers) ** 2),
        )
        variance, gain = error / totals.weights.sum() / means.shape[1], self._error - error
        self.loop.record(shift, shift <= tol * variance or 0 <= gain < _LEAST_GAIN * tol * error)
        self._age = self._age + 1 if gain > 0 else 0
        self.centers = means
        if self._means is not None and not self.loop.done:
            self.centers = means + self._age / (self._age + 3) * (means - self._means)
        self._means, self._error = means, error


class Lloyd:
    """Runs k-means on `rows`, several starts in the same passes. Make one with `lloyd`."""

    def __init__(self, rows: Rows, scratch: Scratch, spherical: bool) -> None:
        self.rows, self._scratch, self._spherical = rows, scratch, spherical
        self._n_runs = 0

    def start(self, centers: Float64s, max_iter: int, momentum: bool = True) -> Run:
        origin = np.zeros(centers.shape[1]) if self.rows.is_sparse else np.median(centers, axis=0)
        self._n_runs += 1
        return (_RunWithMomentum if momentum else Run)(self._n_runs, centers, origin, max_iter)

    def converge(self, runs: Sequence[Run], tol: float) -> None:
        while active := [run for run in runs if not run.loop.done]:
            for run, totals in zip(active, self.totals(active), strict=True):
                run.scatter = totals.scatter
                run.advance(self._means(run, totals), totals, tol)
                if self._spherical and not run.loop.done:
                    run.centers = unit_rows(run.centers)

    def totals(self, runs: Sequence[Run]) -> Sequence[Totals]:
        """One pass: the sums of each run's present clusters."""
        return self.rows.reduce(_totals, [self._step(run) for run in runs])

    def measure(self, runs: Sequence[Run]) -> Run:
        """One pass: each run's squared error, summed directly. Returns the run with the least."""
        results = self.rows.reduce(_inertias, [self._step(run) for run in runs])
        for run, (inertia, weights) in zip(runs, results, strict=True):
            run.inertia, run.weights = float(inertia), weights
            if run.scatter > _WIDEST_RANGE * inertia > 0:
                raise ValueError(
                    "X has values so far out, beside the width of its clusters, that float64 can't "
                    "average them. If they stand for missing values, drop or fill in those rows."
                )
        least = min(run.inertia for run in runs)
        return next(run for run in runs if run.inertia <= least * (1 + SAME_ERROR))

    def labels(self, run: Run) -> Blocks[Ints]:
        """A recipe that is quick while this object's cache lasts."""
        return self.rows.map(_labels, self._step(run))

    def _step(self, run: Run) -> Step:
        return Step(run.number, Prototypes(run.centers, self.rows.dtype), run.origin, self._scratch)

    def _means(self, run: Run, totals: Totals) -> Float64s:
        offsets, weights = totals.offsets, totals.weights
        if not weights.all():
            offsets, weights = self._fill_empty(run, offsets.copy(), weights.copy())
        return means(run.centers, run.origin, offsets, weights, self._spherical)

    def _fill_empty(
        self, run: Run, offsets: Float64s, weights: Float64s
    ) -> tuple[Float64s, Float64s]:
        """One more pass: give each empty cluster one of the rows farthest from their centres."""
        empty = np.flatnonzero(weights == 0)
        merge = partial(_farthest, len(empty))
        outliers = self.rows.reduce(_outliers, self._step(run), len(empty), merge=merge)
        for cluster, (_, donor, row) in zip(empty, outliers, strict=False):
            [weight] = row.weights
            if weights[donor] > weight * (1 + 1e-9):
                offsets[cluster] = weight * (dense(row.X)[0] - run.origin)
                offsets[donor] -= offsets[cluster]
                weights[cluster], weights[donor] = weight, weights[donor] - weight
        return offsets, weights


def means(
    centers: Float64s, origin: Float64s, offsets: Float64s, weights: Float64s, spherical: bool
) -> Float64s:
    """The clusters' means, on the unit sphere if asked. One that has none keeps its centre."""
    kept = weights <= 0
    moved = origin + offsets / np.where(kept, 1, weights)[:, None]
    if spherical:
        moved = unit_rows(moved)
        kept |= ~moved.any(axis=1)
    moved[kept] = centers[kept]
    return moved


@contextmanager
def lloyd(rows: Rows, spherical: bool = False) -> Iterator[Lloyd]:
    with scratch_for(rows) as scratch:
        yield Lloyd(rows, scratch, spherical)


def refine(
    rows: Rows, centers: Float64s, max_iter: int, tol: float, spherical: bool = False
) -> Float64s:
    """Lloyd's algorithm from one start."""
    with lloyd(rows, spherical) as solver:
        run = solver.start(centers, max_iter)
        solver.converge([run], tol)
    return run.centers
