"""The two-level preconditioner that both graph solvers use.

A sweep over each block's rows removes the rough part of an error quickly, and the smooth part only
as fast as a random walk spreads. So rows are also joined into hundreds of connected aggregates,
on which the same problem is solved exactly, on the client. That cuts the iterations severalfold.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, once, sized
from daskweak._kernels import graphs as kernels
from daskweak._types import Float64s, Ints

USUAL_AGGREGATES = 640
_LEAST_AGGREGATE_ROWS = 8
# An aggregate that straddles a weak cut hides the slowest error. Blocks alone would make many such.
_BORDER_CROSSINGS = 3


@sized
@dataclass(frozen=True)
class Level:
    """One block's diagonal, 0 for rows that are left out, and each row's aggregate."""

    diagonal: Float64s
    aggregates: Ints
    n_aggregates: int
    triangles: Ints

    def restrict(self, vectors: Float64s) -> Float64s:
        return kernels.restrict(self.aggregates, self.n_aggregates, vectors)

    def precondition(self, piece: Piece, residuals: Float64s, correction: Float64s) -> Float64s:
        columns, weights = piece.matrix.indices, piece.matrix.data
        rough = kernels.smooth(self.triangles, columns, weights, self.diagonal, residuals)
        return kernels.add_prolonged(rough, self.diagonal, self.aggregates, correction)

    def prolong(self, coarse: Float64s) -> Float64s:
        return coarse[self.aggregates] * (self.diagonal != 0)[:, None]


def _nearest_seeds(piece: Piece, first: int, n_aggregates: int) -> Float64s:
    """Each row's distance from the nearest of some evenly spaced rows, and that one's aggregate."""
    n = len(piece)
    lengths = piece.matrix[:, :n]
    lengths.data = 1 / np.maximum(lengths.data, 1e-100)
    seeds = np.unique(np.linspace(0, n - 1, n_aggregates - 1).astype(np.int32))
    distances, _, nearest = dijkstra(
        lengths, indices=seeds, min_only=True, return_predecessors=True
    )
    # The last aggregate takes the rows that no seed reaches.
    aggregates = np.where(nearest < 0, n_aggregates - 1, np.searchsorted(seeds, nearest))
    return np.column_stack([distances, first + aggregates])


def _nearer_seeds(piece: Piece, nearest: Float64s) -> Float64s:
    matrix = piece.matrix
    return kernels.shorten_paths(matrix.indptr, matrix.indices, matrix.data, nearest)


def _level(piece: Piece, nearest: Float64s, size: int) -> Level:
    triangles = kernels.triangles(piece.matrix.indptr, piece.matrix.indices)
    return Level(piece.degrees, nearest[:, 1].astype(np.int32), size, triangles)


def _levels(graph: SparseGraph, each: int) -> Blocks[Level]:
    """Each row joins its nearest seed, along paths on which weak edges are long."""
    pieces = graph.pieces
    nearest = pieces.map(_nearest_seeds, pieces.each(each * np.arange(len(pieces))), each)
    for _ in range(_BORDER_CROSSINGS if any(graph.routes) else 0):
        nearest = pieces.map(_nearer_seeds, graph.by_column(nearest))
    return pieces.map(_level, nearest, each * len(pieces)).hold()


def _with_diagonal(level: Level, diagonal: Float64s) -> Level:
    return replace(level, diagonal=diagonal)


def _coarse_numbers(level: Level) -> Ints:
    return np.where(level.diagonal != 0, level.aggregates, level.n_aggregates)


def _coarse_matrix(piece: Piece, level: Level, numbers: Ints) -> csr_array:
    """This block's part of Pᵀ (diag − W) P. Rows that are left out land in a spare aggregate."""
    n, shape = len(piece), (len(numbers), level.n_aggregates + 1)
    members = csr_array((np.ones(len(numbers)), numbers, np.arange(len(numbers) + 1)), shape)
    own = members[:n]
    sums = csr_array(own.T) @ (own * level.diagonal[:, None] - piece.matrix @ members)
    return sums[:-1, :-1]


@dataclass(frozen=True)
class CoarseSpace:
    levels: Blocks[Level]
    matrix: Float64s  # Pᵀ (diag − W) P

    @staticmethod
    def of(graph: SparseGraph, diagonal: Blocks[Float64s], most: int) -> CoarseSpace:
        pieces = graph.pieces
        each = max(min(most, graph.n_rows // _LEAST_AGGREGATE_ROWS) // len(pieces), 2)
        levels = once(pieces, ("levels", each), lambda: _levels(graph, each))
        levels = levels.map(_with_diagonal, diagonal).hold()
        numbers = graph.by_column(levels.map(_coarse_numbers))
        return CoarseSpace(levels, pieces.reduce(_coarse_matrix, levels, numbers).toarray())


class CoarseSolver:
    """Solves with a coarse matrix that may be singular, or have empty aggregates."""

    def __init__(self, matrix: Float64s) -> None:
        diagonal = np.abs(matrix.diagonal())
        floor = 1e-12 * diagonal.max() or 1.0
        self._factor = cho_factor(matrix + np.diag(1e-9 * diagonal + floor), check_finite=False)

    def __call__(self, residuals: Float64s) -> Float64s:
        return np.ascontiguousarray(cho_solve(self._factor, residuals, check_finite=False))
