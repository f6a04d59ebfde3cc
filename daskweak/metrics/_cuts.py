from typing import Any

import numpy as np

from daskweak._algorithms.graphs.boundaries import boundaries
from daskweak._algorithms.graphs.building import build
from daskweak._algorithms.graphs.graph import Graph
from daskweak._base import inputs
from daskweak._base.graphs import graph_spec
from daskweak._base.parameters import check_parameters, generator, one_of
from daskweak._engine import open_rows, session
from daskweak.metrics._labels import Clusters

_ALLOWED = {"objective": one_of("ncut", "ratiocut", "mincut")}
_AS_GIVEN = graph_spec("precomputed", "auto", "auto", "auto", "euclidean")


def cut_value(graph: Any, labels: Any, objective: str = "ncut") -> float:
    """How much similarity a clustering cuts through: what `SpectralClustering` tries to minimise.

    Parameters
    ----------
    graph : a result of `build_graph`, or a SciPy, NumPy or dask array (n_samples, n_samples)
        A matrix W of similarities counts as (W + Wᵀ) / 2. The diagonal never counts.
    labels : array (n_samples,)
        Any values but missing ones.
    objective : "ncut", "ratiocut" or "mincut"
        With cut(A) the weight of the edges that leave cluster A, the sum over clusters of
        cut(A) / the sum of A's degrees, of cut(A) / the rows in A, or of cut(A) / 2. The last is
        the total weight between clusters. A cluster without edges adds 0.
    """
    check_parameters("cut_value", locals(), _ALLOWED)
    with session("cut_value"):
        if not isinstance(graph, Graph):
            weights = inputs.as_whole_matrix(graph, "cut_value", accept_sparse=True)
            graph = build(open_rows(weights), _AS_GIVEN, 1, generator(0))
        _, sizes, codes = Clusters.of(labels, graph.shape[0])
        cuts, volumes = boundaries(graph, graph.source.aligned(codes), len(sizes))
    divisors: Any = {"ncut": volumes, "ratiocut": sizes, "mincut": 2}[objective]
    return float(np.divide(cuts, divisors, out=np.zeros(len(cuts)), where=cuts > 0).sum())
