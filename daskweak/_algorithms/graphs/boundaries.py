"""How much of a graph's weight leaves each cluster. Edges from a row to itself don't count."""

from functools import partial, singledispatch
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from daskweak._algorithms.graphs.explicit import ExplicitGraph
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.kernel import KernelGraph
from daskweak._algorithms.graphs.landmarks import LandmarkGraph
from daskweak._algorithms.graphs.sparse import Piece
from daskweak._engine import Blocks
from daskweak._kernels.indicators import indicator
from daskweak._kernels.matrices import squared_norms, sums_by
from daskweak._types import Float64s, Ints


class Boundaries(NamedTuple):
    cuts: Float64s  # for each cluster, the weight of the edges that leave it
    volumes: Float64s  # the sum of its rows' degrees


@singledispatch
def boundaries(graph: Graph, codes: Blocks[Ints], k: int) -> Boundaries:
    """One pass over the graph. `codes` are aligned with its source."""
    raise NotImplementedError(type(graph))


def _piece_boundaries(piece: Piece, codes: Ints, k: int) -> Boundaries:
    edges = piece.matrix.tocoo()
    inside, outside = codes[edges.row], codes[edges.col]
    counted = inside != outside, edges.row != edges.col
    return Boundaries(*(sums_by(inside, edges.data * which, k) for which in counted))


@boundaries.register
def _of_edges(graph: ExplicitGraph, codes: Blocks[Ints], k: int) -> Boundaries:
    by_column = graph.graph.by_column(graph.regrouping.forward(codes))
    return graph.graph.pieces.reduce(_piece_boundaries, by_column, k)


def _landmark_sums(Z: csr_array, codes: Ints, k: int) -> tuple[csr_array, csr_array]:
    members = indicator(codes, k)
    return members @ Z, members @ Z.power(2)


@boundaries.register
def _of_landmarks(graph: LandmarkGraph, codes: Blocks[Ints], k: int) -> Boundaries:
    sums, squares = graph.memberships.reduce(_landmark_sums, codes, k)
    totals, masses = sums.sum(axis=0), sums.sum(axis=1)
    inverses = 1 / np.where(totals > 0, totals, 1)
    leaving = sums.copy()
    leaving.data *= (totals[sums.indices] - sums.data) * inverses[sums.indices]
    return Boundaries(leaving.sum(axis=1), masses - squares @ inverses)


def _feature_sums(k: int, G: Float64s, degrees: Float64s, codes: Ints) -> Float64s:
    return indicator(codes, k) @ np.column_stack([G, squared_norms(G)])


@boundaries.register
def _of_kernel(graph: KernelGraph, codes: Blocks[Ints], k: int) -> Boundaries:
    found = graph.sum(partial(_feature_sums, k), codes)
    sums, loops = found[:, :-1], found[:, -1]
    totals = sums.sum(axis=0)
    # Nyström's weights can be a little below 0.
    cuts = np.maximum(np.vecdot(sums, totals - sums), 0)
    return Boundaries(cuts, np.maximum(sums @ totals - loops, cuts))
