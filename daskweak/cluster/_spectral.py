from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClusterMixin

from daskweak._algorithms.graphs import cuts, eigengap
from daskweak._algorithms.graphs.building import GraphSpec
from daskweak._algorithms.graphs.explicit import ExplicitGraph
from daskweak._algorithms.graphs.fields import Field
from daskweak._base import fitting
from daskweak._base.graphs import GRAPH_PARAMETERS, GraphEstimator
from daskweak._base.parameters import AUTO, NONE, POSITIVE, Allowed, chosen, integer, one_of
from daskweak._engine import map_rows

# A cut needs thin clusters connected and narrow gaps open: more neighbours than for propagating
# labels, of which the farther count for less.
_NEIGHBORS, _SHARPNESS = 10, 6.0


class SpectralClustering(ClusterMixin, GraphEstimator):
    """Spectral clustering: groups that few edges of a similarity graph connect.

    For clusters of any shape, such as rings, chains and manifolds of images, where k-means cuts
    through them. It is slower than k-means, and needs no bandwidth.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" looks for a gap among the 64 smallest eigenvalues, or more if it lies near their end.
        Where there is none, the clusters are the graph's components, so perhaps just one.
    affinity : "auto", "nearest_neighbors", "landmarks", "rbf" or "precomputed"
        "auto" is the neighbour graph if that fits in memory, else the landmark graph. "rbf" is the
        classical Nyström method, and exact for at most `n_landmarks` rows. With "precomputed", X is
        an n × n similarity matrix or the result of `build_graph`.
    objective : "ncut", "ratiocut" or "mincut"
        The first two are relaxed to eigenvectors, whose rows k-means then clusters. "mincut" is
        exact; it takes two clusters and at most 10,000 rows, and tends to cut off very few.
    n_components : int or None
        The number of eigenvectors, by default `n_clusters`.
    n_neighbors : int or "auto"
        Each row's neighbours (10), or its nearest landmarks (4).
    n_landmarks : int or "auto"
        500 for "rbf". For "landmarks", an eighth of the rows and at most 4,000. Either grows to two
        for each cluster or eigenvector.
    gamma : float or "auto"
        For "rbf", the γ of exp(−γρ²). "auto" takes it from the spacing of the landmarks.
    metric : "euclidean", "seuclidean" or "cosine"
        "seuclidean" gives the columns equal spreads.
    n_init : int
        Starts of k-means on the embedding.
    eigen_tol : float or "auto"
        The relative accuracy of eigenvectors that are found by iterating. "auto" is 1e-4, but for
        `affinity="auto"` only what the clusters need: up to 0.1.
    random_state : int, RandomState or None

    Attributes
    ----------
    labels_ : array (n_samples,)
    eigenvalues_ : array (n_components,)
        The Laplacian's smallest, ascending: of L u = λ D u for "ncut", of L u = λ u for "ratiocut".
    embedding_ : array (n_samples, n_components)
        Their vectors u, before any scaling of rows. "mincut" has neither.
    n_clusters_ : int

    Notes
    -----
    The neighbour graph holds about 1.5 kB a row on the workers, and `labels_` stays there until
    the model is dropped. The landmark and Nyström graphs need a few passes and nothing a row.
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        **GRAPH_PARAMETERS,
        "n_clusters": AUTO | integer(1),
        "affinity": one_of("auto", "nearest_neighbors", "landmarks", "rbf", "precomputed"),
        "objective": one_of("ncut", "ratiocut", "mincut"),
        "n_components": NONE | integer(1),
        "n_init": integer(1),
        "eigen_tol": AUTO | POSITIVE,
    }

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        affinity: str = "auto",
        objective: str = "ncut",
        n_components: int | None = None,
        n_neighbors: int | str = "auto",
        n_landmarks: int | str = "auto",
        gamma: float | str = "auto",
        metric: str = "euclidean",
        n_init: int = 1,
        eigen_tol: float | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.affinity = affinity
        self.objective = objective
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.metric = metric
        self.n_init = n_init
        self.eigen_tol = eigen_tol
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the graph and cut it."""
        X = self._graph_input(X)
        self._require_rows(X.shape[0], "n_clusters")
        if self.objective == "mincut":
            field, centers = self._minimum_cut(X), np.eye(2)
        else:
            k, field = self._embed(X)
            centers = cuts.embedding_centers(
                field, len(self.eigenvalues_), k, self.n_init, self._generator()
            )
        self.labels_ = field.result(cuts.nearest_center, centers, dtype=np.int32)
        self.n_clusters_, self._clusters = len(centers), cuts.Clusters(field.extension, centers)
        return self

    def predict(self, X: Any) -> Any:
        """The clusters of new rows; after fitting a matrix, of their similarities to its rows."""
        X = self._new_matrix(X)
        return map_rows(self._clusters, X, np.int32)

    @property
    def _graph_kind(self) -> str:
        return "knn" if self.affinity == "nearest_neighbors" else self.affinity

    def _spec(self) -> GraphSpec:
        return replace(super()._spec(), usual_neighbors=_NEIGHBORS, sharpness=_SHARPNESS)

    def _embed(self, X: Any) -> tuple[int, Field]:
        """The number of clusters, and the eigenvectors."""
        k, tol, normalized = (
            chosen(self.n_clusters),
            chosen(self.eigen_tol),
            self.objective == "ncut",
        )
        graph, field = self._graph(X, self.n_components or k or eigengap.FIRST_WIDTH), None
        if k is None:
            k, values, searched = eigengap.search(graph, tol)
            if normalized and (width := self.n_components or k) <= len(values):
                values, field = values[:width], searched.leading(width)
        if field is None:
            values, field = graph.eigenvectors(self.n_components or k, normalized, tol)
        self.eigenvalues_ = values
        self.embedding_ = field.result(np.asarray, dtype=np.float64, width=len(values))
        return k, field

    def _minimum_cut(self, X: Any) -> Field:
        if self.n_clusters != 2 or X.shape[0] > cuts.MOST_MINCUT_ROWS:
            raise ValueError(
                f"objective='mincut' takes n_clusters=2 and at most {cuts.MOST_MINCUT_ROWS:,} "
                f"rows, not {self.n_clusters} and {X.shape[0]:,}. Use objective='ncut'."
            )
        graph = self._graph(X, 2)
        if not isinstance(graph, ExplicitGraph):
            raise ValueError(
                "objective='mincut' needs every edge of the graph. Use affinity="
                "'nearest_neighbors', or 'rbf' with n_landmarks at least the number of rows."
            )
        for stale in ("eigenvalues_", "embedding_"):
            self.__dict__.pop(stale, None)
        return graph.field_of(cuts.minimum_cut(graph.to_scipy()))
