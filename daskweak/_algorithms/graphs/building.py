"""From a user's choices to a graph."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from daskweak._algorithms import nystrom
from daskweak._algorithms.centers import kmeans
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
from daskweak._engine import (
    Block,
    Rows,
    logger,
    new_seed,
    regroup,
    require_memory,
    require_sample_room,
    sample,
)
from daskweak._kernels.matrices import dense, first_copies
from daskweak._kernels.prototypes import Prototypes
from daskweak._types import Floats, Ints

KINDS = ("auto", "knn", "landmarks", "rbf", "precomputed")

_GAMMA_NEIGHBORS = 10
_LANDMARK_NEIGHBORS = 4
_MOST_LANDMARKS = 4000
_ROWS_PER_LANDMARK = 8
_NYSTROM_LANDMARKS = 500
# With fewer, two clusters or classes would have to share a landmark.
_LANDMARKS_PER_COLUMN = 2
# For each pair of rows under the full kernel, and for each link from a row to a landmark.
_PAIR_BYTES, _LINK_BYTES = 128, 48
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
    is_exact = source.n_rows <= (spec.n_landmarks or _NYSTROM_LANDMARKS)
    use_kernel = spec.kind == "rbf" and (is_exact or not spec.for_flow)
    n_landmarks = spec.n_landmarks or _usual_landmarks(source.n_rows, n_columns, use_kernel)
    n_links = spec.n_neighbors or _LANDMARK_NEIGHBORS
    if use_kernel:
        _require_kernel_room(source, n_landmarks)
    elif not use_neighbors:
        _require_landmark_room(source, n_landmarks, n_links, n_columns)

    rows = source.hold_if_fits()
    space = Space.for_metric(spec.metric, rows)
    if reduce:
        space = space.reduced(rows, rng)
    if reduce or spec.metric != "euclidean":
        rows = space.of(rows).hold_if_fits()
    if use_kernel:
        return _gaussian(source, rows, space, spec, n_landmarks, rng)
    logger.info("Building the %s graph", "neighbour" if use_neighbors else "landmark")
    if use_neighbors:
        return NeighborGraphs(source, space, k, spec.sharpness, automatic, rng).build(
            rows, n_columns
        )
    return LandmarkGraph.of(source, rows, space, n_landmarks, n_links, automatic, rng)


def _usual_landmarks(n_rows: int, n_columns: int, for_kernel: bool) -> int:
    by_rows = min(max(n_rows // _ROWS_PER_LANDMARK, 32), _MOST_LANDMARKS)
    return max(_NYSTROM_LANDMARKS if for_kernel else by_rows, _LANDMARKS_PER_COLUMN * n_columns)


def _require_kernel_room(rows: Rows, n_landmarks: int) -> None:
    nystrom.require_room(rows.n_rows, n_landmarks)
    if (n := rows.n_rows) <= n_landmarks:
        require_memory(f"The kernel between {n:,} rows", _PAIR_BYTES * n * n, "Lower n_landmarks.")


def _require_landmark_room(rows: Rows, n_landmarks: int, n_links: int, n_columns: int) -> None:
    m, height = min(n_landmarks, rows.n_rows), max(stop - start for start, stop in rows.spans)
    if rows.is_sparse:
        require_sample_room(rows, m, "n_landmarks")
    else:
        kmeans.require_room(rows, m, "n_landmarks")
    k, n_values = min(n_links, m), min(n_columns, m)
    require_memory(
        f"A block of {height:,} rows, each with {k:,} neighbours and {n_values:,} scores,",
        height * (_LINK_BYTES * k + 16 * n_values),
        "Lower n_neighbors, the number of clusters, classes or components, or daskweak.block-size.",
        rows.scheduler,
    )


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


def _gaussian(
    source: Rows, rows: Rows, space: Space, spec: GraphSpec, n_landmarks: int, rng: Generator
) -> Graph:
    landmarks = dense(sample(rows, n_landmarks, new_seed(rng)).X)
    gamma = spec.gamma or _local_gamma(landmarks)
    if rows.n_rows > n_landmarks:
        return KernelGraph.of(source, rows, space, NystromMap.on(landmarks, gamma))
    grouped = group(rows, spec.usual_neighbors, True, rng)
    points = Prototypes(landmarks[np.concatenate(grouped.regrouping.numbers.gather())], np.float64)
    graph = matrix_graph(grouped.rows.map(_kernel_rows, points, gamma), loops=True)
    places = Places(grouped, space, spec.usual_neighbors)
    return ExplicitGraph(source, graph, grouped.regrouping, places, gamma=gamma)
