"""The number of clusters in a graph, from a gap in its Laplacian's smallest eigenvalues.

Gaps are ratios, each judged against the greatest that clusters of any shape could show at that
place without being divided. The plain largest difference would cut long clusters into bits.
"""

import numpy as np

from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.graph import Graph
from daskweak._types import Float64s

FIRST_WIDTH, _MOST_WIDTH = 64, 512
_LEAST_ROWS_PER_CLUSTER = 4
# Below the first an eigenvalue is 0; below the second an iterative solver may leave one that is.
_ZERO, _NEARLY_ZERO = 1e-10, 1e-7
_MARGIN = 1.5
# A path's first step is 4, and chance bottlenecks in a thin cluster add to that.
_NATURAL_RANGE = 1.2, 5.0


def search(graph: Graph, tol: float | None) -> tuple[int, Float64s, Field]:
    """The number of clusters, and the more numerous normalised eigenpairs that show it."""
    most = min(max(graph.shape[0] // _LEAST_ROWS_PER_CLUSTER + 1, 2), _MOST_WIDTH)
    width = min(FIRST_WIDTH, most)
    while True:
        values, field = graph.eigenvectors(width, True, tol)
        k = count_clusters(values)
        if width == most or (4 * k <= 3 * width and values[-1] > _NEARLY_ZERO):
            return k, values, field
        width = min(2 * width, most)


def count_clusters(values: Float64s) -> int:
    """The components, then the clusters within those, for as long as a clear gap shows more."""
    k = max(int(np.count_nonzero(values <= _ZERO)), 1)
    while k + 1 < len(values) and (clarity := _gaps(values, k)).max() >= 1:
        k += 1 + int(np.argmax(clarity))
    return k


def _gaps(values: Float64s, known: int) -> Float64s:
    """For each k above `known`, λ(k+1) / λ(k) as a multiple of what it takes to be a gap."""
    # No single shape has wider steps than a ring, whose eigenvalues go 0, 1, 1, 4, 4, 9, 9.
    each = np.ceil(np.arange(known + 1, len(values)) / known)
    natural = np.clip(((each + 1) / (each - 1)) ** 2, *_NATURAL_RANGE)
    return np.asarray(values[known + 1 :] / values[known:-1] / (_MARGIN * natural))
