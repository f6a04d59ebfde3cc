"""A symmetric sparse graph in row blocks. A product sends a block only the rows it refers to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import getitem
from typing import NamedTuple

import numpy as np
from scipy import sparse

from daskweak._engine import Blocks, exchange, sized
from daskweak._kernels.graphs import laplacian_product
from daskweak._types import Float64s, Ints, Values

Join = Callable[[Float64s, Float64s], Float64s]
"""An edge's weight from those of its two directions, of which one may be 0."""


class Edges(NamedTuple):
    """Directed edges between row positions, each with half of the weight that it adds to W."""

    sources: Ints
    targets: Ints
    weights: Float64s


@sized
@dataclass(frozen=True)
class Piece:
    """One block's rows of W. Its columns are the block's own rows, then its `ghosts`."""

    start: int
    matrix: sparse.csr_array
    degrees: Float64s
    ghosts: Ints  # the positions of the other blocks' rows that it refers to, ascending
    exports: dict[int, Ints]  # for another block, which of these rows are its ghosts

    def __len__(self) -> int:
        return len(self.degrees)

    @property
    def positions(self) -> Ints:
        """The position of each column."""
        return np.concatenate([np.arange(self.start, self.start + len(self)), self.ghosts])

    def without_loops(self) -> Piece:
        matrix = self.matrix.copy()
        matrix.data[matrix.indices == np.repeat(np.arange(len(self)), np.diff(matrix.indptr))] = 0
        return replace(self, matrix=matrix, degrees=matrix.sum(axis=1))

    def whole_rows(self, n_rows: int) -> sparse.csr_array:
        columns = self.positions[self.matrix.indices]
        return sparse.csr_array(
            (self.matrix.data, columns, self.matrix.indptr), (len(self), n_rows)
        )


def _reversed(edges: Edges, bounds: list[int]) -> list[Edges]:
    """For each block, the edges into it, turned round."""
    receivers = np.searchsorted(bounds, edges.targets, "right") - 1
    order = np.argsort(receivers.astype(np.min_scalar_type(len(bounds))), kind="stable")
    cuts = np.bincount(receivers, minlength=len(bounds) - 1).cumsum()[:-1]
    columns = (
        np.split(part[order], cuts) for part in (edges.targets, edges.sources, edges.weights)
    )
    return list(map(Edges, *columns))


def _piece(
    own: Edges, incoming: list[Edges], span: tuple[int, int], bounds: list[int], join: Join
) -> Piece:
    sources, targets, weights = map(np.concatenate, zip(own, *incoming, strict=True))
    # As the two parts of a complex number, an edge's directions meet without being added.
    weights = weights.astype(np.complex128)
    weights[len(own.weights) :] *= 1j
    (start, stop), n = span, span[1] - span[0]
    rows, columns = (sources - start).astype(np.int32), targets - start
    outside = (targets < start) | (targets >= stop)
    ghosts, slots = np.unique(targets[outside], return_inverse=True)
    columns[outside] = n + slots
    matrix = sparse.csr_array((weights, (rows, columns.astype(np.int32))), (n, n + len(ghosts)))
    matrix.data = join(matrix.data.real, matrix.data.imag)

    # W is symmetric, so another block's ghosts are the rows that have an edge into it.
    touches = np.zeros((len(bounds) - 1, n), bool)
    touches[(np.searchsorted(bounds, ghosts, "right") - 1)[slots], rows[outside]] = True
    exports = {j: np.flatnonzero(row) for j, row in enumerate(touches) if row.any()}
    return Piece(start, matrix, matrix.sum(axis=1), ghosts, exports)


def _whole_piece(weights: sparse.csr_array) -> Piece:
    return Piece(0, weights, weights.sum(axis=1), np.empty(0, np.int64), {})


def _partners(piece: Piece) -> list[list[int]]:
    return [sorted(piece.exports)]


def _count_edges(piece: Piece) -> int:
    return int(piece.matrix.nnz)


def _export(values: Values, exports: dict[int, Ints], receiver: int) -> Values:
    return values.take(exports[receiver], axis=0)


def _with_ghosts(values: Values, ghosts: list[Values]) -> Values:
    return np.concatenate([values, *ghosts]) if ghosts else values


def _product(piece: Piece, diagonal: Float64s, vectors: Float64s) -> Float64s:
    matrix = piece.matrix
    return laplacian_product(matrix.indptr, matrix.indices, matrix.data, diagonal, vectors)


@dataclass(frozen=True)
class SparseGraph:
    pieces: Blocks[Piece]
    exports: Blocks[dict[int, Ints]]  # apart from the pieces, so that a message never moves one
    routes: list[list[int]]  # for each block, those that it shares edges with

    @staticmethod
    def of(edges: Blocks[Edges], join: Join = np.add) -> SparseGraph:
        """W = join(A, Aᵀ), from each block's positive edges out of its own rows."""
        edges, bounds = edges.shared(), list(edges.bounds)
        everyone = [list(range(len(edges)))] * len(edges)
        incoming = exchange(getitem, edges.map(_reversed, bounds).shared(), routes=everyone)
        return SparseGraph._of(edges.map(_piece, incoming, edges.each(edges.spans), bounds, join))

    @staticmethod
    def whole(weights: Blocks[sparse.csr_array]) -> SparseGraph:
        """From one block with a symmetric W. `of` would need eight times its size on the way."""
        return SparseGraph._of(weights.map(_whole_piece))

    @staticmethod
    def _of(pieces: Blocks[Piece]) -> SparseGraph:
        pieces = pieces.hold()
        return SparseGraph(pieces, pieces.field("exports").hold(), pieces.reduce(_partners))

    @property
    def n_rows(self) -> int:
        return self.pieces.n_rows

    def count_edges(self) -> int:
        """One pass. Each direction counts."""
        return self.pieces.reduce(_count_edges)

    def by_column(self, values: Blocks[Values]) -> Blocks[Values]:
        """Per-row `values` for each column of a block's piece: its own, then its ghosts'."""
        values = values.shared()
        return values.map(_with_ghosts, exchange(_export, values, self.exports, routes=self.routes))

    def product(self, diagonal: Blocks[Float64s], vectors: Blocks[Float64s]) -> Blocks[Float64s]:
        """(diag(diagonal) − W) · vectors. Rows whose diagonal is 0 are left out, and give 0."""
        return self.pieces.map(_product, diagonal, self.by_column(vectors))

    def without_loops(self) -> SparseGraph:
        return replace(self, pieces=self.pieces.map(Piece.without_loops).hold())

    def gather(self) -> sparse.csr_array:
        """All of W, on the client."""
        return sparse.vstack(self.pieces.map(Piece.whole_rows, self.n_rows).gather(), format="csr")
