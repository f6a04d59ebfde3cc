"""The harmonic and the spectral problem on a sparse graph, in the graph's own row order.

Given `places`, components that a problem can say nothing about are tied to the nearest other rows.
"""

from typing import Any

import numpy as np

from daskweak._algorithms.graphs import cg
from daskweak._algorithms.graphs.anchors import Places
from daskweak._algorithms.graphs.components import census, components
from daskweak._algorithms.graphs.lobpcg import dense_eigenpairs, lobpcg
from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, Iterations
from daskweak._types import Float64s, Ints

# LAPACK is exact, and up to here also the faster.
_DENSE_UP_TO = 700
_EIGEN_TOL = 1e-4
# Clusters hardly change once eigenvectors are right to a tenth. Where the graph was left to us that
# is enough, but small ones, where accuracy is cheap, get more in proportion.
_CLUSTERING_TOL, _CLUSTERING_ROWS = 0.1, 50_000
# A component below this share of an average cluster, and of so few rows, is an outlier.
_SPECK, _SPECK_ROWS = 0.02, 50


def _has_label(inflow: Float64s, given: Float64s) -> Float64s:
    return (inflow + given).sum(axis=1)


def _among(names: Ints, chosen: Ints) -> Any:
    return np.isin(names, chosen)


def harmonic(
    graph: SparseGraph,
    diagonal: Blocks[Float64s],
    inflow: Blocks[Float64s],
    given: Blocks[Float64s],
    tol: float,
    max_iter: int,
    places: Places | None,
) -> tuple[Blocks[Float64s], Iterations]:
    """`given` + x, where (diag(diagonal) − W) x = `inflow` on the rows whose diagonal isn't 0.

    A component with neither a given nor an inflowing label gets zeros, or is tied.
    """
    names, inflow = components(graph), inflow.hold()
    labels = census(names, inflow.map(_has_label, given))
    reached = names.map(_among, labels.names[labels.totals > 0]).hold()
    x, loop = cg.solve(graph, diagonal.map(np.multiply, reached), inflow, tol, max_iter)
    loop.warn_unless_converged()
    scores = x.map(np.add, given).hold()
    if places is not None and not labels.totals.all():
        scores = places.tie(scores, names, reached)
    return scores, loop


def _count_edges(piece: Piece) -> int:
    return int(piece.matrix.nnz)


def eigenvectors(
    graph: SparseGraph,
    masses: Blocks[Float64s],
    sizes: Blocks[Float64s],
    k: int,
    tol: float | None,
    places: Places | None,
) -> tuple[Float64s, Blocks[Float64s]]:
    """The k smallest eigenpairs of L u = λ diag(masses) u; `sizes` says how many rows a node is.

    With `places`, only the k largest components count, and of those no specks.
    """
    if places is None:
        return _eigenvectors(graph, masses, k, tol or _EIGEN_TOL)
    tol = tol or _CLUSTERING_TOL * min(graph.n_rows / _CLUSTERING_ROWS, 1)
    names = components(graph)
    found = census(names, sizes)
    largest = np.argsort(-found.totals, kind="stable")[:k]
    least = min(_SPECK * found.totals.sum() / k, _SPECK_ROWS, found.totals.max())
    chosen = found.names[largest[found.totals[largest] >= least]]
    counted = names.map(_among, chosen).hold()
    values, vectors = _eigenvectors(graph, masses.map(np.multiply, counted), k, tol)
    return values, vectors if len(chosen) == len(found.names) else places.tie(
        vectors, names, counted
    )


def _diagonal(piece: Piece, masses: Float64s) -> Float64s:
    return piece.degrees * (masses > 0)


def _eigenvectors(
    graph: SparseGraph, masses: Blocks[Float64s], k: int, tol: float
) -> tuple[Float64s, Blocks[Float64s]]:
    n, n_edges = graph.n_rows, graph.pieces.reduce(_count_edges)
    if n_edges == 0:
        raise ValueError(
            f"The graph of n_samples={n} rows has no edges, so nothing sets one cut apart. "
            "Give more rows, or a graph with similarities above 0."
        )
    # A graph that is mostly edges, or that is asked for much of its spectrum, is dense in effect.
    if n <= max(_DENSE_UP_TO, 10 * k) or n_edges > n * n / 4:
        weights = graph.gather().toarray()
        laplacian = np.diag(weights.sum(axis=1)) - weights
        values, found = dense_eigenpairs(laplacian, np.concatenate(masses.gather()), k)
        vectors = graph.pieces.aligned(found)
    else:
        values, vectors, loop = lobpcg(graph, graph.pieces.map(_diagonal, masses), masses, k, tol)
        loop.warn_unless_converged("Raise eigen_tol.")
    return np.maximum(values, 0), vectors
