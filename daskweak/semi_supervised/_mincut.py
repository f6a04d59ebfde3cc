from dataclasses import replace

from daskweak._algorithms.graphs.balance import Probabilities
from daskweak._algorithms.graphs.building import GraphSpec
from daskweak._algorithms.graphs.calibration import Survey
from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.labelled import LabelledGraph
from daskweak._types import Float64s
from daskweak.semi_supervised._graph_classifier import IterativeGraphClassifier


class MinCutClassifier(IterativeGraphClassifier):
    """Minimum cuts: the classes' borders run where the graph's edges weigh least.

    For classes with thin gaps between them, where a border should follow the gap, however the
    labels lie. Given labels never change.

    Each class is cut from the rest by a maximum flow (Blum and Chawla, 2001). A row's probabilities
    are the mean of its side and of what `LabelPropagation` gives it, which also settles the rows
    that several classes leave between them.

    Parameters
    ----------
    balance : bool
        With few labels the lightest cut just takes them out of the graph. So the 70% of each class
        that propagation is surest of are tied to it too. False ties only the labels.
    {graph parameters}
    {solver parameters}

    Attributes
    ----------
    {attributes}
    n_iter_, converged_, history_

    Notes
    -----
    {memory}

    One worker holds all edges for the flow, at about 1 kB a row. Where it can't, "auto" cuts the
    landmark graph, as "rbf" does beyond `n_landmarks` rows, and other graphs are refused.
    """

    _fixes_labels = True

    def _spec(self) -> GraphSpec:
        return replace(super()._spec(), for_flow=True)

    def _solve(self, graph: LabelledGraph, counts: Float64s, n_rows: int) -> Field:
        return self._recorded(*graph.minimum_cut(self.balance, self._stop(n_rows)))

    def _probability_rule(self, survey: Survey) -> Probabilities:
        return Probabilities.of(survey.moments, balance=False)
