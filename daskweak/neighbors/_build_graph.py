from typing import Any

from daskweak._algorithms.graphs.building import KINDS, build
from daskweak._algorithms.graphs.graph import Graph
from daskweak._base import inputs
from daskweak._base.graphs import GRAPH_PARAMETERS, graph_spec
from daskweak._base.parameters import check_parameters, generator, one_of
from daskweak._engine import open_rows, session

# The graph leaves room in memory for a solution with about this many classes or clusters.
_USUAL_COLUMNS = 10


def build_graph(
    X: Any,
    kernel: str = "auto",
    *,
    n_neighbors: int | str = "auto",
    n_landmarks: int | str = "auto",
    gamma: float | str = "auto",
    metric: str = "euclidean",
    random_state: Any = 0,
) -> Graph:
    """The similarity graph that `LabelPropagation` builds with these parameters, for many fits.

    Pass it in place of X to an estimator set to "precomputed", which then predicts from rows like
    those of X. It stays on the workers until it is dropped; `to_scipy()` fetches the weights.
    """
    check_parameters("build_graph", locals(), {"kernel": one_of(*KINDS), **GRAPH_PARAMETERS})
    spec = graph_spec(kernel, n_neighbors, n_landmarks, gamma, metric)
    X = inputs.as_whole_matrix(X, "build_graph", accept_sparse=True)
    with session("build_graph"):
        return build(open_rows(X), spec, _USUAL_COLUMNS, generator(random_state))
