"""Label propagation over rows in memory, as a start for other methods."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from daskweak._algorithms.graphs.balance import Moments, Probabilities
from daskweak._algorithms.graphs.building import GraphSpec
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.labelled import Stop
from daskweak._algorithms.graphs.neighbor_graph import NeighborGraphs
from daskweak._algorithms.graphs.space import Space
from daskweak._engine import open_rows
from daskweak._types import Ints, Matrix

_STOP = Stop(tol=1e-3, max_iter=500)


def propagator(X: Matrix, n_classes: int, rng: Generator) -> Callable[[Ints], Ints]:
    """A function from the codes of some rows of X, and -1 for the others, to codes for all."""
    # Not `build`, whose kind of graph, and so the result, would depend on the memory budget.
    rows = open_rows(X, local=True).hold()
    graphs = NeighborGraphs(
        rows, Space(), GraphSpec.usual_neighbors, GraphSpec.sharpness, True, rng
    )
    return partial(_propagated, graphs.build(rows, n_classes), n_classes)


def _propagated(graph: Graph, n_classes: int, codes: Ints) -> Ints:
    given = graph.source.aligned(codes)
    scores, _ = graph.labelled(given, n_classes, fixed=True).harmonic(_STOP)
    rule = Probabilities.of(scores.values.reduce(Moments.of, given), balance=True)
    return rule(np.concatenate(scores.values.gather()), codes).argmax(axis=1)
