"""The two-level preconditioner that both graph solvers use.

A sweep over each block's rows removes the rough part of an error quickly, and the smooth part only
as fast as a random walk spreads. So rows are also joined into a few hundred connected aggregates,
on which the same problem is solved exactly, on the client. That cuts the iterations severalfold.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.csgraph import dijkstra

from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, sized
from daskweak._kernels import graphs as kernels
from daskweak._kernels.matrices import sums_by
from daskweak._types import Float64s, Ints

_MOST_AGGREGATES = 640
_LEAST_AGGREGATE_ROWS = 8


@sized
@dataclass(frozen=True)
class Level:
    """One block's diagonal, 0 for rows that are left out, and each row's aggregate in the block."""

    diagonal: Float64s
    aggregates: Ints
    n_aggregates: int
    triangles: Ints

    def restrict(self, vectors: Float64s) -> list[Float64s]:
        """As a list, which a pass joins in block order."""
        return [kernels.restrict(self.aggregates, self.n_aggregates, vectors)]

    def precondition(self, piece: Piece, residuals: Float64s, correction: Float64s) -> Float64s:
        columns, weights = piece.matrix.indices, piece.matrix.data
        rough = kernels.smooth(self.triangles, columns, weights, self.diagonal, residuals)
        return kernels.add_prolonged(rough, self.diagonal, self.aggregates, correction)

    def prolong(self, coarse: Float64s) -> Float64s:
        return coarse[self.aggregates] * (self.diagonal != 0)[:, None]


def _level(piece: Piece, diagonal: Float64s, n_aggregates: int) -> Level:
    """Each row joins the nearest of some evenly spaced rows, where weak edges are long."""
    n = len(piece)
    lengths = piece.matrix[:, :n]
    lengths.data = 1 / np.maximum(lengths.data, 1e-100)
    seeds = np.unique(np.linspace(0, n - 1, n_aggregates - 1).astype(np.int32))
    _, _, nearest = dijkstra(lengths, indices=seeds, min_only=True, return_predecessors=True)
    # The last aggregate takes the rows that no seed reaches within the block.
    aggregates = np.where(nearest < 0, n_aggregates - 1, np.searchsorted(seeds, nearest))
    triangles = kernels.triangles(piece.matrix.indptr, piece.matrix.indices)
    return Level(diagonal, aggregates.astype(np.int32), n_aggregates, triangles)


def _coarse_numbers(level: Level, first: int, nowhere: int) -> Ints:
    return np.where(level.diagonal != 0, first + level.aggregates, nowhere)


def _coarse_rows(piece: Piece, level: Level, numbers: Ints, size: int) -> list[Float64s]:
    """This block's rows of Pᵀ (diag − W) P. Rows that are left out land in a spare column."""
    matrix, active = piece.matrix, level.diagonal != 0
    counts, firsts = np.diff(matrix.indptr), level.aggregates.astype(np.int64) * (size + 1)
    length = level.n_aggregates * (size + 1)
    slots = np.repeat(firsts, counts) + numbers[matrix.indices]
    rows = sums_by(firsts + numbers[: len(piece)], level.diagonal, length)
    rows -= sums_by(slots, matrix.data * np.repeat(active, counts), length)
    return [rows.reshape(-1, size + 1)[:, :size]]


@dataclass(frozen=True)
class CoarseSpace:
    levels: Blocks[Level]
    starts: Ints  # each block's first aggregate, then their number
    matrix: Float64s  # Pᵀ (diag − W) P

    @staticmethod
    def of(graph: SparseGraph, diagonal: Blocks[Float64s]) -> CoarseSpace:
        pieces = graph.pieces
        total = min(_MOST_AGGREGATES, graph.n_rows // _LEAST_AGGREGATE_ROWS)
        each = max(total // len(pieces), 2)
        starts = np.arange(len(pieces) + 1) * each
        levels = pieces.map(_level, diagonal, each).hold()
        numbers = levels.map(_coarse_numbers, levels.each(starts[:-1]), starts[-1])
        rows = pieces.reduce(_coarse_rows, levels, graph.by_column(numbers), starts[-1])
        return CoarseSpace(levels, starts, np.vstack(rows))

    def split(self, coarse: Float64s) -> Blocks[Float64s]:
        """Each block's rows of vectors over the aggregates, as an aligned argument."""
        return self.levels.each(np.array(coarse[a:b], order="C") for a, b in pairwise(self.starts))


class CoarseSolver:
    """Solves with a coarse matrix that may be singular, or have empty aggregates."""

    def __init__(self, matrix: Float64s) -> None:
        diagonal = np.abs(matrix.diagonal())
        floor = 1e-12 * diagonal.max() or 1.0
        self._factor = cho_factor(matrix + np.diag(1e-9 * diagonal + floor), check_finite=False)

    def __call__(self, residuals: Float64s) -> Float64s:
        return cho_solve(self._factor, residuals, check_finite=False)
