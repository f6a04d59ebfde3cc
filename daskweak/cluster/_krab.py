from typing import Any, ClassVar, Self

from daskweak._algorithms.trees.krab import best_cut
from daskweak._algorithms.trees.spanning import minimum_spanning_tree
from daskweak._base import fitting
from daskweak._base.parameters import Allowed, integer
from daskweak._base.trees import TREE_PARAMETERS, TreeClusterer


class Krab(TreeClusterer):
    """KRAB: cut the minimum spanning tree where a person would, at local gaps between even parts.

    For clusters of any shape with gaps between them. Unlike single linkage, it doesn't spend its
    clusters on stray rows.

    After Zagoruiko, it maximises F = ln(d · λ · h^(p / (k − 1)) / ρ̄). The cut edges have the length
    d and are λ times as long as the shortest edge beside them, both as geometric means. h is the
    evenness of the sizes, and ρ̄ the mean edge within clusters; p is 1, or less where all edges are
    alike. An edge that only attaches strays has its length capped by their number. That formula and
    its search are ours.

    The landmarks are held in the client's memory and in the model. An exact fit is one pass; a
    sample takes two, and `labels_` another.

    Parameters
    ----------
    n_clusters : int
    metric : "euclidean", "seuclidean", "cosine", "manhattan", "hamming" or "potential"
        As in `daskweak.metrics.pairwise_distances`. "hamming" takes text and categories too.
    metric_params : dict or None
        The settings `w` and `gamma` of the metric.
    n_landmarks : int or "auto"
        The tree is exact for so many rows, and beyond that is on a weighted sample of this size.
        "auto" is exact for a million rows of up to 8 columns, 110,000 of 16 or 10,000 of 800, and
        beyond that takes 4,096 rows or more. "hamming" is exact for fewer rows of few columns.
    random_state : int, RandomState or None
        For the sample.

    Attributes
    ----------
    labels_ : array (n_samples,)
        Lazy for dask input.
    quality_ : float
        F, which is 0 for one cluster.
    exact_ : bool
        Whether the tree is on all rows.
    n_clusters_ : int
    """

    n_clusters: int
    _allowed: ClassVar[dict[str, Allowed]] = {"n_clusters": integer(1), **TREE_PARAMETERS}

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_landmarks: int | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Span the rows with a tree, and cut it."""
        X = self._training_matrix(X)
        self._require_rows(X.shape[0], "n_clusters")
        rows = self._coordinates(self._rows(X))
        self._landmarks, points, sizes, _ = self._spanning_summary(rows)
        tree = minimum_spanning_tree(points, self._metric)
        labels, self.quality_ = best_cut(tree, sizes, self._attainable(tree, self.n_clusters))
        self._keep_clusters(labels, self._leaves(rows, X))
        return self
