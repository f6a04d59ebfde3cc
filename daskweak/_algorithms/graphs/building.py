"""From a user's choices to a graph."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from daskweak._algorithms.graphs import flows
from daskweak._algorithms.graphs.anchors import Places
from daskweak._algorithms.graphs.explicit import ExplicitGraph, matrix_graph
from daskweak._algorithms.graphs.extensions import SHARPNESS
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.kernel import KernelGraph
from daskweak._algorithms.graphs.landmarks import LandmarkGraph
from daskweak._algorithms.graphs.neighbor_graph import NeighborGraphs
from daskweak._algorithms.graphs.space import N_COMPONENTS, Space
from daskweak._algorithms.neighbors.lists import Candidates, Queries
from daskweak._algorithms.neighbors.search import (
    EXACT_UP_TO,
    count_graph_blocks,
    group,
    require_room,
    search_bytes,
)
from daskweak._algorithms.nystrom import NystromMap
from daskweak._engine import Block, Rows, logger, new_seed, regroup, sample
from daskweak._kernels.matrices import dense, first_copies
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Floats, Ints

KINDS = ("auto", "knn", "landmarks", "rbf", "precomputed")

_GAMMA_NEIGHBORS = 10
_LANDMARK_NEIGHBORS = 4
_MOST_LANDMARKS = 4000
_ROWS_PER_LANDMARK = 8
_NYSTROM_LANDMARKS = 500
# A solver keeps about this many float64 values for each row and column of its solution.
_SOLVER_COPIES = 12


@dataclass(frozen=True)
class GraphSpec:
    """None leaves a choice to the kind of graph and the data."""

    kind: str
    metric: str
    n_neighbors: int | None
    n_landmarks: int | None
    gamma: float | None
    # The neighbour graph's shape, unless `n_neighbors` is given: see `similarities`.
    usual_neighbors: int = 8
    sharpness: float = SHARPNESS
    for_flow: bool = False  # then one worker must be able to hold all of its edges


def build(source: Rows, spec: GraphSpec, n_columns: int, rng: Generator) -> Graph:
    """The graph over `source`, leaving room for a solution with `n_columns` values a row."""
    if spec.kind == "precomputed":
        return _precomputed(source)
    automatic = spec.kind == "auto"
    # Many rows in many dimensions: the leading components are faster to search, and less noisy.
    reduce = automatic and source.n_rows > EXACT_UP_TO and source.n_features > 2 * N_COMPONENTS
    k = spec.n_neighbors or spec.usual_neighbors
    row_bytes = N_COMPONENTS * source.dtype.itemsize if reduce else source.nbytes // source.n_rows
    row_bytes += 8 * _SOLVER_COPIES * n_columns
    if spec.kind == "knn":
        require_room(source, k, "Use the landmark graph, or add workers.", row_bytes)
    needed = search_bytes(source.n_rows, row_bytes, k)
    fits = not spec.for_flow or flows.fits(source, 2 * k * source.n_rows, n_columns)
    if spec.kind == "knn" and not fits:
        raise flows.too_large(source.n_rows)
    use_neighbors = spec.kind == "knn" or (automatic and fits and source.reserve(needed))

    rows = source.hold_if_fits()
    space = Space.for_metric(spec.metric, rows)
    if reduce:
        space = space.reduced(rows, rng)
    if reduce or spec.metric != "euclidean":
        rows = space.of(rows).hold_if_fits()
    is_exact = source.n_rows <= (spec.n_landmarks or _NYSTROM_LANDMARKS)
    if spec.kind == "rbf" and (is_exact or not spec.for_flow):
        return _gaussian(source, rows, space, spec, rng)
    logger.info("Building the %s graph", "neighbour" if use_neighbors else "landmark")
    if use_neighbors:
        return NeighborGraphs(source, space, k, spec.sharpness, automatic, rng).build(
            rows, n_columns
        )
    enough = min(max(rows.n_rows // _ROWS_PER_LANDMARK, 32), _MOST_LANDMARKS)
    n_landmarks, k = spec.n_landmarks or enough, spec.n_neighbors or _LANDMARK_NEIGHBORS
    return LandmarkGraph.of(source, rows, space, n_landmarks, k, automatic, rng)


def _precomputed(source: Rows) -> Graph:
    if source.n_features != source.n_rows:
        raise ValueError(
            f"A precomputed graph must be square, but X is {source.n_rows} × {source.n_features}. "
            "Pass the similarities between all rows, or choose another kind of graph."
        )
    weights = source.field("X").map(csr_array).hold()
    n_blocks = count_graph_blocks(weights.reduce(_edge_bytes))
    regrouping = regroup(weights.map(_no_keys), 1, n_blocks)
    return ExplicitGraph(source, matrix_graph(regrouping.forward(weights), loops=False), regrouping)


def _edge_bytes(weights: csr_array) -> int:
    return 32 * int(weights.nnz)


def _no_keys(weights: csr_array) -> Ints:
    return np.zeros(weights.shape[0], np.int32)


def _local_gamma(landmarks: Floats) -> float:
    """A kernel about as wide as the distance over which the landmarks have ten neighbours."""
    distinct = landmarks[first_copies(landmarks)]
    lists = Candidates.of(distinct).nearest(
        Queries.outside(distinct), min(_GAMMA_NEIGHBORS, len(distinct))
    )
    return 2 / (float(np.median(lists.squared[:, -1])) or 1.0)


def _kernel_rows(block: Block, points: Prototypes, gamma: float) -> Floats:
    return np.exp(-gamma * points.squared_distances(block.X))


def _gaussian(source: Rows, rows: Rows, space: Space, spec: GraphSpec, rng: Generator) -> Graph:
    n_landmarks = spec.n_landmarks or _NYSTROM_LANDMARKS
    landmarks = dense(sample(rows, n_landmarks, new_seed(rng)).X)
    gamma = spec.gamma or _local_gamma(landmarks)
    if rows.n_rows > n_landmarks:
        return KernelGraph.of(source, rows, space, NystromMap.on(landmarks, gamma))
    grouped = group(rows, spec.usual_neighbors, True, rng)
    points = Prototypes(landmarks[np.concatenate(grouped.regrouping.numbers.gather())], np.float64)
    graph = matrix_graph(grouped.rows.map(_kernel_rows, points, gamma), loops=True)
    places = Places(grouped, space, spec.usual_neighbors)
    return ExplicitGraph(source, graph, grouped.regrouping, places, gamma=gamma)
