"""What the classifiers on a graph share: everything but the problem that they solve."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from daskweak._algorithms.graphs import balance
from daskweak._algorithms.graphs.balance import Probabilities
from daskweak._algorithms.graphs.building import KINDS, GraphSpec
from daskweak._algorithms.graphs.calibration import Survey, best_plausible_accuracy, tempered
from daskweak._algorithms.graphs.extensions import Extension
from daskweak._algorithms.graphs.fields import Field
from daskweak._algorithms.graphs.graph import Graph
from daskweak._algorithms.graphs.labelled import LabelledGraph, Stop
from daskweak._algorithms.graphs.metrics import choose_metric
from daskweak._base import fitting
from daskweak._base.graphs import GRAPH_PARAMETERS, GraphEstimator
from daskweak._base.parameters import AUTO, BOOLEAN, NOT_NEGATIVE, Allowed, integer, one_of
from daskweak._engine import Iterations, map_rows, open_column
from daskweak._types import Float64s, Ints, Matrix, Values
from daskweak.semi_supervised._base import SemiSupervisedClassifier

# The textbook solution is wanted to rounding. Balanced labels have all but settled long before,
# and only small graphs, where accuracy is cheap, go further.
_EXACT_TOL, _BALANCED_TOLS, _TOL_PER_ROW = 1e-11, (1e-4, 2e-3), 4e-8

_SHARED_DOCS = {
    "graph parameters": """\
kernel : "auto", "knn", "landmarks", "rbf" or "precomputed"
        "auto" is the neighbour graph if that fits in memory, else the landmark graph, and ties a
        part without labels to the nearest rows that have been reached. "rbf" is exact for at most
        `n_landmarks` rows. With "precomputed", X is an n × n similarity matrix or the result of
        `build_graph`.
    n_neighbors : int or "auto"
        Each row's neighbours (8), or its nearest landmarks (4).
    n_landmarks : int or "auto"
        500 for "rbf". For "landmarks", an eighth of the rows and at most 4,000. Either grows to two
        for each class or eigenvector.
    gamma : float or "auto"
        For "rbf", the γ of exp(−γρ²). "auto" takes it from the spacing of the landmarks.
    metric : "auto", "euclidean", "seuclidean" or "cosine"
        "seuclidean" gives the columns equal spreads. On the "auto" graph, "auto" is "cosine" for
        rows of mostly zeros and else "euclidean", unless the labels clearly favour another.
    unlabelled : "auto", None or a label
        Missing values in y are always unlabelled. "auto" adds -1, unless the labels are exactly -1
        and +1; None adds nothing; any other value adds itself.
    random_state : int, RandomState or None""",
    "solver parameters": """\
max_iter : int
    tol : float or "auto"
        The relative residual to stop at: 1e-4, rising to 0.002 at 50,000 rows; 1e-11 without
        `balance`.""",
    "attributes": """\
classes_ : array (n_classes,)
    transduction_ : array (n_samples,)
        The label of every training row.
    label_distributions_ : array (n_samples, n_classes)
    labelled_ : array (n_samples,) of bool
        Rows whose label was given.
    unreached_ : array (n_samples,) of bool
        Rows with no path to a label. They get the class shares of the labelled rows.
    n_unreached_ : int
    metric_ : str, or None if the graph was given""",
    "memory": """\
The neighbour graph holds about 1.5 kB a row on the workers, and the results stay there until
    the model is dropped. `predict` interpolates between at most 100,000 of the training rows. After
    fitting a matrix it needs them all, so the model then holds n × n_classes scores.""",
}


class GraphClassifier(SemiSupervisedClassifier, GraphEstimator):
    _allowed: ClassVar[dict[str, Allowed]] = {
        **GRAPH_PARAMETERS,
        "kernel": one_of(*KINDS),
        "metric": AUTO | GRAPH_PARAMETERS["metric"],
        "balance": BOOLEAN,
    }
    _fixes_labels: ClassVar[bool] = False  # while solving
    _keeps_labels: ClassVar[bool] = True  # in the results

    kernel: str
    balance: bool

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        for name, text in _SHARED_DOCS.items():
            cls.__doc__ = cls.__doc__ and cls.__doc__.replace(f"{{{name}}}", text)

    def _solve(self, graph: LabelledGraph, counts: Float64s, n_rows: int) -> Field:
        """Class scores, given the number of labels of each class."""
        raise NotImplementedError

    def _probability_rule(self, survey: Survey) -> Probabilities:
        return Probabilities.of(survey.moments, self.balance)

    @fitting
    def fit(self, X: Any, y: Any) -> Self:
        """Build the graph and carry y over it."""
        X = self._graph_input(X)
        encoded = self._learn_classes(y, X.shape[0])
        classes, width = self.classes_, len(self.classes_)
        counts = open_column(encoded).reduce(balance.count_labels, width)
        self.metric_ = self._chosen_metric(X, encoded, counts)
        graph = self._graph(X, self._n_columns())
        codes = graph.source.aligned(encoded)
        scores = self._solve(graph.labelled(codes, width, self._fixes_labels), counts, X.shape[0])
        survey = Survey.of(scores, codes, codes, counts.sum())
        rule = self._probability_rule(survey)
        if self.balance:
            rule = tempered(rule, survey.inferred, best_plausible_accuracy(graph, codes, counts))

        kept = codes if self._keeps_labels else None
        self.label_distributions_ = scores.result(rule, kept, dtype=np.float64, width=width)
        self.transduction_ = scores.result(_transduce, kept, rule, classes, dtype=classes.dtype)
        self.unreached_ = scores.result(balance.unreached, codes, dtype=bool)
        self.n_unreached_ = int(X.shape[0] - counts.sum() - survey.moments.n)
        self._extension, self._rule = scores.extension, rule
        return self

    def predict_proba(self, X: Any) -> Any:
        """Class probabilities of new rows; after fitting a matrix, X is their similarities."""
        X = self._new_matrix(X)
        function = partial(_probabilities, self._extension, self._rule)
        return map_rows(function, X, np.float64, len(self.classes_))

    def predict(self, X: Any) -> Any:
        """The most probable class of new rows."""
        X = self._new_matrix(X)
        function = partial(_labels, self._extension, self._rule, self.classes_)
        return map_rows(function, X, self.classes_.dtype)

    @property
    def _graph_kind(self) -> str:
        return self.kernel

    def _chosen_metric(self, X: Any, codes: Any, counts: Float64s) -> str | None:
        if isinstance(X, Graph) or self.kernel == "precomputed":
            return None
        if self.metric == self.kernel == "auto":
            return choose_metric(self._rows(X, codes), counts)
        return "euclidean" if self.metric == "auto" else self.metric

    def _spec(self) -> GraphSpec:
        return replace(super()._spec(), metric=self.metric_ or self.metric)

    def _n_columns(self) -> int:
        """How many values a row the solver works on."""
        return len(self.classes_)


class IterativeGraphClassifier(GraphClassifier):
    """One whose problem is solved by conjugate gradients."""

    _allowed: ClassVar[dict[str, Allowed]] = {
        **GraphClassifier._allowed,
        "max_iter": integer(1),
        "tol": AUTO | NOT_NEGATIVE,
    }

    def __init__(
        self,
        kernel: str = "auto",
        *,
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
        self.kernel = kernel
        self.balance = balance
        self.n_neighbors = n_neighbors
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.metric = metric
        self.unlabelled = unlabelled
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _stop(self, n_rows: int) -> Stop:
        balanced = float(np.clip(n_rows * _TOL_PER_ROW, *_BALANCED_TOLS))
        usual = balanced if self.balance else _EXACT_TOL
        return Stop(usual if isinstance(self.tol, str) else self.tol, self.max_iter)

    def _recorded(self, scores: Field, loop: Iterations) -> Field:
        self.n_iter_, self.converged_ = len(loop), loop.converged
        self.history_ = np.array(loop.history)
        return scores


def _transduce(
    scores: Float64s, codes: Ints | None, rule: Probabilities, classes: Values
) -> Values:
    return classes[rule(scores, codes).argmax(axis=1)]


def _probabilities(extension: Extension, rule: Probabilities, X: Matrix) -> Float64s:
    return rule(extension(X))


def _labels(extension: Extension, rule: Probabilities, classes: Values, X: Matrix) -> Values:
    return classes[rule(extension(X)).argmax(axis=1)]
