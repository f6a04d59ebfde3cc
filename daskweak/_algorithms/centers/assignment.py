"""Which cluster each row of a block is in, kept up from pass to pass with most rows skipped.

Each row keeps its margin: a lower bound on how much nearer its own centre is than any other
(Hamerly's two bounds in one number). A pass takes the centres' moves off the margins, searches
again only for rows that have none left, and updates the sums only for rows that change cluster.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from daskweak._engine import Block, Scratch
from daskweak._kernels import lloyd as kernels
from daskweak._kernels.matrices import frozen, squared_norms
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Float64s, Ints

_UNWEIGHTED = frozen(np.empty(0))


class Totals(NamedTuple):
    offsets: Float64s  # (k, d): Σ w(x − origin) for each cluster
    weights: Float64s  # (k,)
    scatter: float  # Σ w‖x − origin‖²

    def squared_error(self, centers: Float64s) -> float:
        """Of these clusters about `centers`, given from the origin. It is 0 if lost in rounding."""
        error = self.scatter + np.vdot(centers, self.weights[:, None] * centers - 2 * self.offsets)
        return float(error) if error > 1e-10 * self.scatter else 0.0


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
class Step:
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
