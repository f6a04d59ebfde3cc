from typing import Any, ClassVar

from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.labelled import LabelledGraph, Regression
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    NOT_NEGATIVE,
    POSITIVE,
    Allowed,
    chosen,
    integer,
)
from daskweak._types import Float64s
from daskweak.semi_supervised._graph_classifier import GraphClassifier

# Each class needs a vector of its own, and its subgroups some more.
_VECTORS_PER_CLASS, _SPARE_VECTORS = 2, 20


class EigenmapClassifier(GraphClassifier):
    """Laplacian eigenmaps: a regression on the smoothest functions that the graph has.

    For a few labels a class, and for labels with errors: a handful of coefficients can't follow a
    single wrong one. Given labels stay as they are in `transduction_`.

    It finds the Laplacian's smallest eigenvectors, and combines them to fit the labels by least
    squares (Belkin and Niyogi, 2004).

    Parameters
    ----------
    n_components : int or "auto"
        The number of eigenvectors. "auto" is 20, and two more for each class.
    alpha : float
        The penalty on a vector's coefficient, in proportion to its eigenvalue. It allows more
        vectors than labels; 0 is plain least squares.
    normalized : bool
        Use the vectors of L u = λ D u, or else of L u = λ u.
    balance : bool
        Correct the scores as `LabelPropagation` does, and sharpen them.
    eigen_tol : float or "auto"
        The relative accuracy of eigenvectors that are found by iterating. "auto" ends once they are
        smooth enough to regress on, which on a large graph is after four steps.
    {graph parameters}

    Attributes
    ----------
    {attributes}
    n_components_ : int

    Notes
    -----
    {memory}

    The eigenvectors take about 100 bytes each for every row of the neighbour graph.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **GraphClassifier._allowed,
        "n_components": AUTO | integer(1),
        "alpha": NOT_NEGATIVE,
        "normalized": BOOLEAN,
        "eigen_tol": AUTO | POSITIVE,
    }

    def __init__(
        self,
        kernel: str = "auto",
        *,
        n_components: int | str = "auto",
        alpha: float = 1.0,
        normalized: bool = True,
        balance: bool = True,
        n_neighbors: int | str = "auto",
        n_landmarks: int | str = "auto",
        gamma: float | str = "auto",
        metric: str = "auto",
        unlabelled: Any = "auto",
        eigen_tol: float | str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.kernel = kernel
        self.n_components = n_components
        self.alpha = alpha
        self.normalized = normalized
        self.balance = balance
        self.n_neighbors = n_neighbors
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.metric = metric
        self.unlabelled = unlabelled
        self.eigen_tol = eigen_tol
        self.random_state = random_state

    def _n_columns(self) -> int:
        usual = _VECTORS_PER_CLASS * len(self.classes_) + _SPARE_VECTORS
        return chosen(self.n_components) or usual

    def _solve(self, graph: LabelledGraph, counts: Float64s, n_rows: int) -> Field:
        self.n_components_ = self._n_columns()
        tol = chosen(self.eigen_tol)
        return graph.eigenmap(Regression(self.n_components_, self.alpha, self.normalized, tol))
