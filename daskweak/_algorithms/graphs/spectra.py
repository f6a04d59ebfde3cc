"""The spectral problem on a sparse graph, in the graph's own row order."""

from typing import Any

import numpy as np

from daskweak._algorithms.graphs.anchors import Places
from daskweak._algorithms.graphs.components import census, components
from daskweak._algorithms.graphs.lobpcg import dense_eigenpairs, lobpcg
from daskweak._algorithms.graphs.sparse import Piece, SparseGraph
from daskweak._engine import Blocks, require_memory
from daskweak._types import Float64s, Ints

# LAPACK is exact, and up to here also the faster.
_DENSE_UP_TO = 700
_EIGEN_TOL = 1e-4
# Clusters hardly change once eigenvectors are right to a tenth. Where the graph was left to us that
# is enough, but small ones, where accuracy is cheap, get more in proportion.
_CLUSTERING_TOL, _CLUSTERING_ROWS = 0.1, 50_000
# A component below this share of an average cluster, and of so few rows, is an outlier.
_SPECK, _SPECK_ROWS = 0.02, 50


def _among(names: Ints, chosen: Ints) -> Any:
    return np.isin(names, chosen)


def eigenvectors(
    graph: SparseGraph,
    masses: Blocks[Float64s],
    sizes: Blocks[Float64s],
    k: int,
    tol: float | None,
    places: Places | None,
) -> tuple[Float64s, Blocks[Float64s]]:
    """The k smallest eigenpairs of L u = λ diag(masses) u; `sizes` says how many rows a node is.

    With `places`, only the k largest components count, and of those no specks. The others are tied
    to the nearest rows that do.
    """
    if places is None:
        return eigenpairs(graph, masses, k, tol)
    tol = tol or _CLUSTERING_TOL * min(graph.n_rows / _CLUSTERING_ROWS, 1)
    names = components(graph)
    found = census(names, sizes)
    largest = np.argsort(-found.totals, kind="stable")[:k]
    least = min(_SPECK * found.totals.sum() / k, _SPECK_ROWS, found.totals.max())
    chosen = found.names[largest[found.totals[largest] >= least]]
    counted = names.map(_among, chosen).hold()
    values, vectors = eigenpairs(graph, masses.map(np.multiply, counted), k, tol)
    return values, vectors if len(chosen) == len(found.names) else places.tie(
        vectors, names, counted
    )


def _diagonal(piece: Piece, masses: Float64s) -> Float64s:
    return piece.degrees * (masses > 0)


def eigenpairs(
    graph: SparseGraph,
    masses: Blocks[Float64s],
    k: int,
    tol: float | None,
    enough: int | None = None,
) -> tuple[Float64s, Blocks[Float64s]]:
    """`eigenvectors` over all rows that have a mass, which must be whole components."""
    n, n_edges = graph.n_rows, graph.count_edges()
    if n_edges == 0:
        raise ValueError(
            f"The graph of n_samples={n} rows has no edges, so nothing sets one cut apart. "
            "Give more rows, or a graph with similarities above 0."
        )
    # A graph that is mostly edges, or that is asked for much of its spectrum, is dense in effect.
    if n <= max(_DENSE_UP_TO, 10 * k) or n_edges > n * n / 4:
        require_memory(
            f"Finding {min(k, n):,} eigenvectors of a graph of {n:,} nodes",
            32 * n * n,
            "Lower n_clusters or n_components, or use a sparser graph. KMeans takes many clusters.",
        )
        weights = graph.gather().toarray()
        laplacian = np.diag(weights.sum(axis=1)) - weights
        values, found = dense_eigenpairs(laplacian, np.concatenate(masses.gather()), k)
        vectors = graph.pieces.aligned(found)
    else:
        degrees = graph.pieces.map(_diagonal, masses)
        values, vectors, loop = lobpcg(graph, degrees, masses, k, tol or _EIGEN_TOL, enough)
        loop.warn_unless_converged("Raise eigen_tol.")
    return np.maximum(values, 0), vectors
