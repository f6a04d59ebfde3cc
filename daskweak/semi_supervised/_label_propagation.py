from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.labelled import LabelledGraph
from daskweak._types import Float64s
from daskweak.semi_supervised._graph_classifier import IterativeGraphClassifier


class LabelPropagation(IterativeGraphClassifier):
    """Label propagation: each unlabelled row takes the weighted mean of its neighbours' labels.

    For many rows with few labels, down to one a class, where near rows tend to share a class, as
    they do in good embeddings. Given labels never change.

    This is the harmonic solution (Zhu, Ghahramani and Lafferty, 2003), by conjugate gradients over
    the blocks of the graph.

    Parameters
    ----------
    balance : bool
        Correct the collapse of the harmonic solution under very few labels, and sharpen its scores
        into probabilities. False gives the textbook solution.
    {graph parameters}
    {solver parameters}

    Attributes
    ----------
    {attributes}
    n_iter_, converged_, history_

    Notes
    -----
    {memory}
    """

    _fixes_labels = True

    def _solve(self, graph: LabelledGraph, counts: Float64s, n_rows: int) -> Field:
        return self._recorded(*graph.harmonic(self._stop(n_rows)))
