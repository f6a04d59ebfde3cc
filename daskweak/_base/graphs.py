"""What the estimators on a similarity graph share."""

from typing import Any

from sklearn.utils import Tags

from daskweak._algorithms.graphs.building import GraphSpec, build
from daskweak._algorithms.graphs.graph import Graph
from daskweak._base.estimator import Estimator
from daskweak._base.parameters import AUTO, POSITIVE, RANDOM_STATE, chosen, integer, one_of

GRAPH_PARAMETERS = {
    "n_neighbors": AUTO | integer(1),
    "n_landmarks": AUTO | integer(1),
    "gamma": AUTO | POSITIVE,
    "metric": one_of("euclidean", "seuclidean", "cosine"),
    "random_state": RANDOM_STATE,
}


def graph_spec(kind: str, n_neighbors: Any, n_landmarks: Any, gamma: Any, metric: str) -> GraphSpec:
    return GraphSpec(kind, metric, chosen(n_neighbors), chosen(n_landmarks), chosen(gamma))


class GraphEstimator(Estimator):
    _accepts_sparse = True

    n_neighbors: int | str
    n_landmarks: int | str
    gamma: float | str
    metric: str

    @property
    def _graph_kind(self) -> str:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._graph_kind == "precomputed"
        return tags

    def _graph_input(self, X: Any) -> Any:
        """X as `_graph` takes it. Either kind has the number of rows in `shape`."""
        if not isinstance(X, Graph):
            return self._training_matrix(X)
        if self._graph_kind not in ("auto", "precomputed"):
            raise ValueError(
                f"X is a graph already, but {type(self).__name__} is set to build a "
                f"{self._graph_kind!r} one. Choose 'precomputed'."
            )
        self.n_features_in_ = X.source.n_features
        self.__dict__.pop("feature_names_in_", None)
        return X

    def _spec(self) -> GraphSpec:
        return graph_spec(
            self._graph_kind, self.n_neighbors, self.n_landmarks, self.gamma, self.metric
        )

    def _graph(self, X: Any, n_columns: int) -> Graph:
        if isinstance(X, Graph):
            return X
        return build(self._rows(X), self._spec(), n_columns, self._generator())
