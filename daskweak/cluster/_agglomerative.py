from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from daskweak._algorithms.trees import agglomeration, landmarks
from daskweak._algorithms.trees.landmarks import Summary
from daskweak._algorithms.trees.spanning import minimum_spanning_tree
from daskweak._algorithms.trees.tree import Tree
from daskweak._base import fitting
from daskweak._base.parameters import NONE, NOT_NEGATIVE, Allowed, check_parameters, integer, one_of
from daskweak._base.trees import TREE_PARAMETERS, TreeClusterer, at_leaves
from daskweak._engine import Rows, map_rows
from daskweak._types import Float64s, Ints

_LEVELS = {"n_clusters": NONE | integer(1), "distance_threshold": NONE | NOT_NEGATIVE}
_WARD_METRICS = ("euclidean", "seuclidean", "cosine")
_MICRO_CLUSTERS = 4096


class AgglomerativeClustering(TreeClusterer):
    """A hierarchy: merge the two nearest clusters until one is left.

    For a dendrogram, or for partitions at several levels from one fit.

    It is exact while that is affordable, in one pass. Beyond that, the leaves of the hierarchy are
    landmarks: weighted micro-clusters from three passes, or for single linkage a sample from two.
    `labels_` then takes another. The landmarks are held in the client's memory and in the model.
    The average and the complete linkage also need 8 bytes for each pair of them.

    Parameters
    ----------
    n_clusters : int or None
    linkage : "ward", "average", "complete" or "single"
        The distance between clusters: by the rise in squared error that a merge brings, or the
        mean, the greatest or the least distance between their rows. Single linkage follows any
        shape, but gives stray rows clusters of their own; see `Krab`.
    distance_threshold : float or None
        With `n_clusters=None`, make only the merges below this height.
    metric : "euclidean", "seuclidean", "cosine", "manhattan", "hamming" or "potential"
        As in `daskweak.metrics.pairwise_distances`. "hamming" takes text and categories too.
        Ward takes the first three, and with "cosine" works on rows of length 1.
    metric_params : dict or None
        The settings `w` and `gamma` of the metric.
    n_landmarks : int or "auto"
        The hierarchy is exact for so many rows, and beyond that has at most so many leaves. "auto"
        is exact for Ward up to 310,000 rows of 2 columns, 110,000 of 16 or 10,000 of 800, and for
        average and complete up to 8,192; then it takes 4,096, or two for each cluster if that is
        more. Single linkage is as `Krab`.
    random_state : int, RandomState or None
        For the landmarks.

    Attributes
    ----------
    labels_ : array (n_samples,)
        Lazy for dask input.
    linkage_matrix_ : array (n_leaves_ − 1, 4)
        The merges, as `scipy.cluster.hierarchy` takes them. Its last column counts leaves.
    children_, distances_
        Its first two columns, and its third.
    leaves_ : array (n_samples,)
        The leaf of each row, which in an exact fit is its number. Lazy for dask input.
    leaf_sizes_ : array (n_leaves_,)
        The rows in each leaf; for a sample, an estimate.
    cost_ : float
        For Ward the squared error within clusters, else the height of the highest merge within one.
    exact_ : bool
    n_clusters_, n_leaves_ : int
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "linkage": one_of("ward", "average", "complete", "single"),
        **_LEVELS,
        **TREE_PARAMETERS,
    }

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        linkage: str = "ward",
        distance_threshold: float | None = None,
        metric: str = "euclidean",
        metric_params: dict[str, Any] | None = None,
        n_landmarks: int | str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.metric = metric
        self.metric_params = metric_params
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the hierarchy, and cut it."""
        _require_one_level(self.n_clusters, self.distance_threshold)
        if self.linkage == "ward" and self.metric not in _WARD_METRICS:
            raise ValueError(
                f"Ward's linkage needs means, which metric={self.metric!r} doesn't have. "
                "Choose linkage='average'."
            )
        X = self._training_matrix(X)
        if self.n_clusters is not None:
            self._require_rows(X.shape[0], "n_clusters")
        rows = self._coordinates(self._rows(X))
        summary = self._summary(rows)
        self._landmarks, self.leaf_sizes_ = summary.landmarks, summary.sizes
        self._tree = self._merged(summary)
        self.linkage_matrix_, self.n_leaves_ = self._tree.linkage_matrix(), self._tree.n_points
        self.leaves_ = self._leaves(rows, X)
        self._keep_clusters(self._cut(self.n_clusters, self.distance_threshold), self.leaves_)
        self.cost_ = self._cost(summary)
        return self

    def cut(
        self,
        n_clusters: int | None = None,
        *,
        distance_threshold: float | None = None,
        X: Any = None,
    ) -> Any:
        """The labels at another level, of the training rows or else of X, without refitting."""
        check_is_fitted(self)
        level = {"n_clusters": n_clusters, "distance_threshold": distance_threshold}
        check_parameters("cut", level, _LEVELS)
        _require_one_level(n_clusters, distance_threshold)
        labels = self._cut(n_clusters, distance_threshold).astype(np.int32)
        if X is not None:
            return map_rows(self._landmarks.lookup(labels), self._new_matrix(X), np.int32)
        if hasattr(self, "leaves_"):
            return at_leaves(labels, self.leaves_)
        if self.exact_:
            return labels
        raise ValueError("A saved model doesn't keep its lazy training rows. Give them as X.")

    @property
    def children_(self) -> Ints:
        return self.linkage_matrix_[:, :2].astype(np.intp)

    @property
    def distances_(self) -> Float64s:
        return self.linkage_matrix_[:, 2]

    def _summary(self, rows: Rows) -> Summary:
        if self.linkage == "single":
            return self._spanning_summary(rows)
        if self.linkage == "ward":
            limit = landmarks.quadratic_limit(rows.n_features)
            size = self._summary_size(rows, limit, _MICRO_CLUSTERS)
        else:
            size = self._summary_size(rows, agglomeration.MATRIX_ROWS, _MICRO_CLUSTERS)
            agglomeration.require_room(size)
        if self.exact_:
            return landmarks.all_rows(rows, self._metric)
        return landmarks.micro_clusters(rows.hold_if_fits(), self._metric, size, self._generator())

    def _merged(self, summary: Summary) -> Tree:
        _, centers, sizes, spreads = summary
        if self.linkage == "single":
            return minimum_spanning_tree(centers, self._metric)
        if self.linkage == "ward":
            return agglomeration.ward(centers, sizes)
        return agglomeration.by_matrix(self.linkage, centers, sizes, spreads, self._metric)

    def _cut(self, n_clusters: int | None, distance_threshold: float | None) -> Ints:
        tree = self._tree
        if n_clusters is not None:
            return tree.cut(self._attainable(tree, int(n_clusters)))
        return tree.parts((tree.lengths < (distance_threshold or 0)) | (tree.lengths == 0))

    def _cost(self, summary: Summary) -> float:
        heights = self._tree.lengths[: self.n_leaves_ - self.n_clusters_]
        if self.linkage == "ward":
            return float(heights @ heights / 2 + summary.sizes @ summary.spreads)
        return float(heights.max(initial=0))


def _require_one_level(n_clusters: int | None, distance_threshold: float | None) -> None:
    if (n_clusters is None) == (distance_threshold is None):
        raise ValueError(
            "Give either n_clusters or distance_threshold, and None for the other. "
            f"Got {n_clusters!r} and {distance_threshold!r}. "
            "On the command line, a distance_threshold needs -p n_clusters=null."
        )
