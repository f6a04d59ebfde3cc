from daskweak._algorithms.graphs.balance import Probabilities, likely_shares
from daskweak._algorithms.graphs.calibration import Survey
from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.labelled import LabelledGraph
from daskweak._algorithms.graphs.readout import LEAST_LABELS_A_CLASS, with_readout
from daskweak._types import Float64s
from daskweak.semi_supervised._graph_classifier import IterativeGraphClassifier


class PoissonLearning(IterativeGraphClassifier):
    """Poisson learning: labels are sources and sinks of a steady flow over the graph.

    For the very fewest labels, one or two a class. With ten or more, `LabelPropagation` is usually
    better. Given labels never change.

    It solves L F = B, where B is each label less the mean label (Calder, Cook, Thorpe and Slepčev,
    2020), by conjugate gradients over the blocks of the graph.

    Parameters
    ----------
    balance : bool
        Give every class the same total source, and favour a class as far as the labels show that
        it is more common. From three labels a class, learn from them how to read F. False gives
        the textbook labels, the largest entries of F.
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

    def _solve(self, graph: LabelledGraph, counts: Float64s, n_rows: int) -> Field:
        prior = likely_shares(counts) if self.balance else None
        return self._recorded(*graph.poisson(prior, self._stop(n_rows)))

    def _probability_rule(self, survey: Survey) -> Probabilities:
        rule = Probabilities.of(survey.moments, balance=False)
        if self.balance and survey.moments.counts.mean() >= LEAST_LABELS_A_CLASS:
            return with_readout(rule, survey)
        return rule.sharpened()
