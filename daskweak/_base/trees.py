"""What the estimators that stand on a tree over their rows share."""

from typing import Any

import dask.array as da
import numpy as np
from sklearn.base import ClusterMixin
from sklearn.exceptions import ConvergenceWarning

from daskweak._algorithms.trees import landmarks
from daskweak._algorithms.trees.landmarks import Landmarks, Summary
from daskweak._algorithms.trees.tree import Tree
from daskweak._base.distances import METRIC_PARAMETERS, MetricEstimator
from daskweak._base.parameters import AUTO, RANDOM_STATE, chosen, integer
from daskweak._engine import Rows, logger, map_rows, require_sample_room, warn
from daskweak._types import Ints, Values

_LANDMARKS_PER_CLUSTER = 2

TREE_PARAMETERS = {
    **METRIC_PARAMETERS,
    "n_landmarks": AUTO | integer(2),
    "random_state": RANDOM_STATE,
}


def at_leaves(values: Values, leaves: Any) -> Any:
    """values[leaves], lazily if `leaves` is lazy."""
    if isinstance(leaves, da.Array):
        return leaves.map_blocks(values.take, meta=values[:0])
    return values[leaves]


class TreeEstimator(MetricEstimator):
    """Has `TREE_PARAMETERS`. Its tree is on `_landmarks`, which are all rows if `exact_`."""

    n_landmarks: int | str
    _landmarks: Landmarks

    @property
    def _least_landmarks(self) -> int:
        return 0

    def _summary_size(self, rows: Rows, most_rows: int, size: int) -> int:
        """Set `exact_`, and give the number of landmarks: by default all rows, or else `size`."""
        given, least = chosen(self.n_landmarks), self._least_landmarks
        self.exact_ = rows.n_rows <= (given or max(most_rows, least))
        size = rows.n_rows if self.exact_ else given or max(size, least)
        require_sample_room(rows, size, "n_landmarks")
        logger.info("A tree on %s landmarks for %s rows", f"{size:,}", f"{rows.n_rows:,}")
        return size

    def _spanning_size(self, rows: Rows) -> int:
        limit = landmarks.spanning_limit(self._metric, rows.n_features)
        return self._summary_size(rows, limit, landmarks.sample_limit(self._metric, rows))

    def _leaves(self, rows: Rows, X: Any) -> Any:
        """The landmark of each training row."""
        if self.exact_:
            return rows.result(rows.row_numbers(), np.int64)
        return map_rows(self._landmarks.lookup(np.arange(len(self._landmarks.points))), X, np.int64)


class TreeClusterer(ClusterMixin, TreeEstimator):
    n_clusters: int | None
    _labels: Ints  # of the landmarks

    def predict(self, X: Any) -> Any:
        """The cluster of each row's nearest landmark: in an exact fit, its nearest training row."""
        X = self._new_matrix(X)
        return map_rows(self._landmarks.lookup(self._labels), X, np.int32)

    @property
    def _least_landmarks(self) -> int:
        return _LANDMARKS_PER_CLUSTER * (self.n_clusters or 0)

    def _spanning_summary(self, rows: Rows) -> Summary:
        size = self._spanning_size(rows)
        if self.exact_:
            return landmarks.all_rows(rows, self._metric)
        return landmarks.sampled(rows.hold_if_fits(), self._metric, size, self._generator())

    def _attainable(self, tree: Tree, n_clusters: int) -> int:
        """Copies of a row always share a cluster."""
        if n_clusters > tree.n_distinct:
            where, remedy = ("X", "") if self.exact_ else ("X's summary", ", or raise n_landmarks")
            warn(
                f"{where} has only {tree.n_distinct} distinct rows for the {n_clusters} clusters. "
                f"Lower n_clusters{remedy}.",
                ConvergenceWarning,
            )
        return min(n_clusters, tree.n_distinct)

    def _keep_clusters(self, labels: Ints, leaves: Any) -> None:
        self._labels, self.n_clusters_ = labels.astype(np.int32), int(labels.max()) + 1
        self.labels_ = at_leaves(self._labels, leaves)
