from typing import Any, ClassVar

from daskweak._algorithms.graphs.balance import likely_shares
from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.labelled import LabelledGraph
from daskweak._base.parameters import AUTO, FRACTION, Allowed, chosen
from daskweak._types import Float64s
from daskweak.semi_supervised._graph_classifier import IterativeGraphClassifier


def _far_enough(n_labels: float, n_rows: int) -> float:
    """The α whose walks are a few times as long as the number of rows for each label.

    Very few labels are unevenly spread, and one may have to reach across its whole class.
    """
    steps = n_rows / n_labels * (4 + 200 / n_labels)
    return steps / (steps + 1)


class LabelSpreading(IterativeGraphClassifier):
    """Label spreading: labels diffuse over the graph, fading with every step.

    For few labels of which some may be wrong: its neighbours can overrule a given label.

    This is (1 − α)(I − αS)⁻¹Y with S = D^-½ W D^-½ (Zhou, Bousquet, Lal, Weston and Schölkopf,
    2004), by conjugate gradients over the blocks of the graph. Rows that labels reach only faintly
    are solved for again on their own scale, so that none is left to rounding.

    Parameters
    ----------
    alpha : float or "auto"
        The share of its scores that a row takes from its neighbours, between 0 and 1. "auto" goes
        from about 0.8, when all rows have labels, towards 1 as they get fewer.
    balance : bool
        Weigh each class's labels so that no class wins by its number of labels alone, correct the
        scores as `LabelPropagation` does, and sharpen them. False gives the textbook solution.
    {graph parameters}
    {solver parameters}

    Attributes
    ----------
    {attributes}
    n_iter_, converged_, history_, alpha_

    Notes
    -----
    {memory}
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **IterativeGraphClassifier._allowed,
        "alpha": AUTO | FRACTION,
    }
    _keeps_labels = False

    def __init__(
        self,
        kernel: str = "auto",
        *,
        alpha: float | str = "auto",
        balance: bool = True,
        n_neighbors: int | str = "auto",
        n_landmarks: int | str = "auto",
        gamma: float | str = "auto",
        metric: str = "auto",
        unlabelled: Any = "auto",
        max_iter: int = 2000,
        tol: float | str = "auto",
        random_state: Any = 0,
    ) -> None:
        super().__init__(
            kernel,
            balance=balance,
            n_neighbors=n_neighbors,
            n_landmarks=n_landmarks,
            gamma=gamma,
            metric=metric,
            unlabelled=unlabelled,
            max_iter=max_iter,
            tol=tol,
            random_state=random_state,
        )
        self.alpha = alpha

    def _solve(self, graph: LabelledGraph, counts: Float64s, n_rows: int) -> Field:
        self.alpha_ = chosen(self.alpha) or _far_enough(float(counts.sum()), n_rows)
        weights = likely_shares(counts) / counts if self.balance else None
        return self._recorded(*graph.spreading(self.alpha_, weights, self._stop(n_rows)))
