"""Cutting a graph into clusters."""

from dataclasses import dataclass

import numpy as np
import rustworkx
from numpy.random import Generator
from scipy import sparse

from daskweak._algorithms.centers import kmeans
from daskweak._algorithms.centers.kmeans import Centers
from daskweak._algorithms.centers.lloyd import lloyd
from daskweak._algorithms.graphs.balance import one_hot
from daskweak._algorithms.graphs.extensions import Extension
from daskweak._algorithms.graphs.fields import Field
from daskweak._data.records import stored
from daskweak._engine import new_seed
from daskweak._kernels.matrices import frozen, unit_rows
from daskweak._types import Float64s, Ints, Matrix

MOST_MINCUT_ROWS = 10_000
"""Stoer and Wagner's algorithm takes time in proportion to rows × edges: about a minute here."""


def _first_rows(labels: Ints, numbers: Ints, k: int) -> Ints:
    firsts = np.full(k, np.iinfo(np.int64).max)
    np.minimum.at(firsts, labels, numbers)
    return firsts


def _earlier(left: Ints, right: Ints) -> Ints:
    return np.minimum(left, right)


def embedding_centers(field: Field, width: int, k: int, n_init: int, rng: Generator) -> Float64s:
    """k-means on the embedding's rows at length 1 (Ng, Jordan and Weiss, 2002).

    Clusters are numbered by their first rows, since rounding can turn the embedding as a whole.
    """
    rows = field.as_rows(width, new_seed(rng)).transform(unit_rows).hold_if_fits()
    with lloyd(rows) as solver:
        runs = [solver.start(start, 300) for start in kmeans.starts(rows, k, "auto", n_init, rng)]
        solver.converge(runs, 1e-4)
        best = solver.measure(runs)
        firsts = solver.labels(best).reduce(_first_rows, rows.row_numbers(), k, merge=_earlier)
    if (n_filled := int(np.count_nonzero(best.weights))) < k:
        kmeans.warn_of_empty(n_filled, k)
    return best.centers[np.argsort(firsts, kind="stable")]


def nearest_center(vectors: Float64s, centers: Float64s) -> Ints:
    return Centers(centers, spherical=True).labels(frozen(vectors))


@stored("embedding-clusters")
@dataclass(frozen=True)
class Clusters:
    """The cluster of a new row: that of its place in the embedding."""

    extension: Extension
    centers: Float64s

    def __call__(self, X: Matrix) -> Ints:
        return nearest_center(self.extension(X), self.centers)


def minimum_cut(weights: sparse.csr_array) -> Float64s:
    """One-hot sides (n, 2) of the lightest cut; row 0 is on the first."""
    edges = sparse.triu(weights, k=1)
    graph = rustworkx.PyGraph()
    graph.add_nodes_from(range(weights.shape[0]))
    graph.add_edges_from(
        zip(edges.row.tolist(), edges.col.tolist(), edges.data.tolist(), strict=True)
    )
    _, side = rustworkx.stoer_wagner_min_cut(graph, weight_fn=float) or (0, [])
    inside = np.isin(np.arange(weights.shape[0]), list(side))
    return one_hot((inside != inside[0]).astype(np.int32), 2)
