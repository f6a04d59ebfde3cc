"""Lloyd's algorithm, exact, with most rows skipped in most passes.

Each row keeps its margin: a lower bound on how much nearer its own centre is than any other
(Hamerly's two bounds in one number). A pass takes the centres' moves off the margins, searches
again only for rows that have none left, and updates the sums only for rows that change cluster.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from daskweak._engine import Block, Blocks, Iterations, Rows, Sample, Scratch, scratch_for
from daskweak._kernels import lloyd as kernels
from daskweak._kernels.matrices import dense, frozen, squared_norms, unit_rows
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

_UNWEIGHTED = frozen(np.empty(0))


class Totals(NamedTuple):
    offsets: Float64s  # (k, d): Σ w(x − origin) for each cluster
    weights: Float64s  # (k,)
    scatter: float  # Σ w‖x − origin‖²


class _Assignment:
    """One block's labels, margins and sums, for the centres that it saw last."""

    def __init__(self, block: Block, centers: Prototypes, origin: Float64s) -> None:
        X, weights = block.X, _UNWEIGHTED if block.weights is None else block.weights
        if isinstance(X, np.ndarray):
            self.scatter = kernels.scatter_dense(X, weights, origin)
        else:
            self.scatter = block.weighted(squared_norms(X)).sum()
        total = weights.sum() if len(weights) else float(len(block))
        # By Cauchy and Schwarz, no sum of weighted offsets exceeds the first of these.
        bounds = np.sqrt(total) * np.sqrt(self.scatter), total
        self._rounders = [kernels.rounders(bound, len(block)) for bound in bounds]
        self._origin, self._points, self._scale = origin, centers.points, centers.scale

        everything = np.arange(len(block), dtype=np.int32)
        self.labels, near, far = centers.nearest(X, everything)
        self._margins = np.subtract(far, near, out=far)
        self._sums = np.zeros((2, len(centers.points), len(origin) + 1))
        self._move(block, everything, self.labels, 1.0)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.labels, self._margins, self._sums, self._points))

    def follow(self, block: Block, centers: Prototypes) -> None:
        decay = kernels.decay(self._points, centers.points, self._scale)
        stale = kernels.expire(self.labels, self._margins, decay)
        found, unit = centers.nearest(block.X, stale), self._scale / centers.scale
        moved, former = kernels.relabel(stale, *found, unit, self.labels, self._margins)
        self._move(block, moved, former, -1.0)
        self._move(block, moved, self.labels[moved], 1.0)
        self._points = centers.points

    def _move(self, block: Block, rows: Ints, clusters: Ints, sign: float) -> None:
        X, weights = block.X, _UNWEIGHTED if block.weights is None else block.weights
        change = (rows, clusters, sign, self._rounders[0], self._rounders[1], self._sums)
        if isinstance(X, np.ndarray):
            kernels.move_dense(X, weights, self._origin, *change)
        else:
            kernels.move_sparse(X.data, X.indices, X.indptr, weights, *change)

    def totals(self) -> Totals:
        sums = self._sums[0] + self._sums[1]
        return Totals(sums[:, :-1], sums[:, -1], self.scatter)


@dataclass(frozen=True)
class _Step:
    """What a task needs to know of one run."""

    run: int
    centers: Prototypes
    origin: Float64s
    scratch: Scratch

    @contextmanager
    def assignment(self, block: Block) -> Iterator[_Assignment]:
        key = self.run, block.start
        state = self.scratch.take(key)
        if state is None:
            state = _Assignment(block, self.centers, self.origin)
        else:
            state.follow(block, self.centers)
        yield state
        self.scratch.put(key, state, state.nbytes)

    def totals(self, block: Block) -> Totals:
        with self.assignment(block) as state:
            return state.totals()

    def labels(self, block: Block) -> Ints:
        with self.assignment(block) as state:
            return state.labels.copy()

    def inertia(self, block: Block) -> tuple[float, Float64s]:
        with self.assignment(block) as state:
            errors = self.centers.errors(block.X, state.labels)
            return block.weighted(errors).sum(), state.totals().weights


def _totals(block: Block, steps: Sequence[_Step]) -> tuple[Totals, ...]:
    return tuple(step.totals(block) for step in steps)


def _inertias(block: Block, steps: Sequence[_Step]) -> tuple[tuple[float, Float64s], ...]:
    return tuple(step.inertia(block) for step in steps)


def _labels(block: Block, step: _Step) -> Ints:
    return step.labels(block)


class _Outlier(NamedTuple):
    error: float
    label: int
    row: Sample


def _outliers(block: Block, step: _Step, count: int) -> list[_Outlier]:
    labels = step.labels(block)
    errors = step.centers.errors(block.X, labels) * (block.weighted(np.ones(len(block))) > 0)
    rows = np.argsort(-errors, kind="stable")[:count]
    return [
        _Outlier(errors[i], labels[i], Sample.of(block, i[None])) for i in rows if errors[i] > 0
    ]


def _farthest(count: int, left: list[_Outlier], right: list[_Outlier]) -> list[_Outlier]:
    return sorted(left + right, key=lambda outlier: -outlier.error)[:count]


@dataclass
class Run:
    """One start and where it has got to. `Lloyd.measure` sets `inertia` and `weights`."""

    number: int
    centers: Float64s
    origin: Float64s
    loop: Iterations
    inertia: float = np.inf
    weights: Float64s = field(default_factory=lambda: np.empty(0))


class Lloyd:
    """Runs k-means on `rows`, several starts in the same passes. Make one with `lloyd`."""

    def __init__(self, rows: Rows, scratch: Scratch, spherical: bool) -> None:
        self.rows, self._scratch, self._spherical = rows, scratch, spherical
        self._n_runs = 0

    def start(self, centers: Float64s, max_iter: int) -> Run:
        origin = np.zeros(centers.shape[1]) if self.rows.is_sparse else centers.mean(axis=0)
        self._n_runs += 1
        return Run(self._n_runs, centers, origin, Iterations("k-means", max_iter))

    def converge(self, runs: Sequence[Run], tol: float) -> None:
        """Move each run until its squared shift is at most `tol` times the mean variance."""
        while active := [run for run in runs if not run.loop.done]:
            for run, totals in zip(active, self.totals(active), strict=True):
                centers = self._means(run, totals)
                shift = np.sum((centers - run.centers) ** 2)
                run.centers = centers
                run.loop.record(shift, converged=shift <= tol * _mean_variance(totals))

    def totals(self, runs: Sequence[Run]) -> Sequence[Totals]:
        """One pass: the sums of each run's present clusters."""
        return self.rows.reduce(_totals, [self._step(run) for run in runs])

    def measure(self, runs: Sequence[Run]) -> Run:
        """One pass: each run's squared error, summed directly. Returns the run with the least."""
        results = self.rows.reduce(_inertias, [self._step(run) for run in runs])
        for run, (inertia, weights) in zip(runs, results, strict=True):
            run.inertia, run.weights = float(inertia), weights
        return min(runs, key=lambda run: run.inertia)

    def labels(self, run: Run) -> Blocks[Ints]:
        """A recipe that is quick while this object's cache lasts."""
        return self.rows.map(_labels, self._step(run))

    def _step(self, run: Run) -> _Step:
        return _Step(
            run.number, Prototypes(run.centers, self.rows.dtype), run.origin, self._scratch
        )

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


def _mean_variance(totals: Totals) -> float:
    weight = totals.weights.sum()
    mean = totals.offsets.sum(axis=0) / weight
    return max(totals.scatter / weight - float(mean @ mean), 0.0) / len(mean)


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
