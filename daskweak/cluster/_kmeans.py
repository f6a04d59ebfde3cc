from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import Tags

from daskweak._algorithms.centers import kmeans
from daskweak._algorithms.centers.counting import Clusters, find_clusters
from daskweak._algorithms.centers.kmeans import Centers
from daskweak._algorithms.centers.lloyd import lloyd
from daskweak._base import Estimator, fitting
from daskweak._base.parameters import (
    ARRAY,
    AUTO,
    NOT_NEGATIVE,
    RANDOM_STATE,
    Allowed,
    checked_array,
    chosen,
    integer,
    one_of,
)
from daskweak._engine import Rows, map_rows, session, warn, working_dtype
from daskweak._kernels.matrices import unit_rows
from daskweak._types import Float64s

# Borders between touching clusters shift a little; beyond this, the clusters themselves are cut.
_LEAST_AGREEMENT = 0.75


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means: centres with the least squared distance to their rows.

    The first thing to try for compact clusters of similar spread, and for quantising embeddings.
    It is the fastest method here, and takes sparse data.

    The default fit draws a sample that favours distant rows, escapes local minima on it by adding
    and removing centres, and finishes with Lloyd's algorithm on all rows. That is two passes, one
    for each iteration, and one for `inertia_`. Besides the blocks it keeps 8 bytes a row, if there
    is room.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" cuts a sample into many pieces, and merges those that no valley of density parts.
        With `init="auto"`, the clusters that remain are the first start.
    init : "auto", "k-means++", "random" or array (n_clusters, n_features)
        "auto" is the search above, and its iterations have momentum. The others start the textbook
        algorithm; an array with `tol=0` gives exactly its fixed point.
    n_init : int or "auto"
        Independent starts, which share their passes; the least `inertia_` wins. "auto" is 10 for
        `init="random"`, else 1.
    max_iter : int
        The most iterations on all rows.
    tol : float
        Stop when the centres' total squared shift is at most this times the mean feature variance.
        With `init="auto"` that is the variance within clusters, and it also stops when an
        iteration lowers the error by less than a fifth of `tol`, relatively.
    metric : "euclidean" or "cosine"
        With "cosine", rows and centres have length 1 and the distance is 1 − cos.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : array (n_clusters, n_features)
    labels_ : array (n_samples,)
        For dask input, a lazy recipe over X.
    inertia_ : float
        The weighted sum of squared distances, or of 1 − cos.
    n_clusters_, n_iter_, converged_
    history_ : array (n_iter_,)
        The centres' total squared shift in each iteration.
    """

    _accepts_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": AUTO | integer(1),
        "init": one_of(*kmeans.STARTS) | ARRAY,
        "n_init": AUTO | integer(1),
        "max_iter": integer(1),
        "tol": NOT_NEGATIVE,
        "metric": one_of("euclidean", "cosine"),
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. A row of weight w counts as w copies."""
        X = self._training_matrix(X)
        self._require_rows(X.shape[0], "n_clusters")
        source = self._prepared(X, sample_weight)
        kmeans.require_room(source, chosen(self.n_clusters) or 1, "n_clusters")
        rows, rng = source.hold_if_fits(), self._generator()
        found = self._count(rows, rng) if AUTO.contains(self.n_clusters) else None
        starts = self._starts(rows, found, rng)
        with lloyd(rows, self._spherical) as solver:
            momentum = AUTO.contains(self.init)
            runs = [solver.start(centers, self.max_iter, momentum) for centers in starts]
            solver.converge(runs, self.tol)
            for run in runs:
                run.centers = run.centers.astype(rows.dtype).astype(np.float64)
            best = solver.measure(runs)
            self._keep(best.centers.astype(rows.dtype), best.weights, best.inertia)
            # In memory the cached assignment gives the labels for free; a recipe can't rely on it.
            in_memory = rows.chunks is None
            self.labels_ = (
                rows.result(solver.labels(best), np.int32) if in_memory else self._label(X)
            )
        self.n_iter_, self.converged_ = len(best.loop), best.loop.converged
        self.history_ = np.array(best.loop.history)
        self._warn_if_poor(found)
        return self

    @fitting
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the first batch; after that, add each batch's rows to the means of their clusters.

        `labels_` and `inertia_` are the batch's.
        """
        if not hasattr(self, "cluster_centers_"):
            return self.fit(X, sample_weight=sample_weight)
        X = self._training_matrix(X, reset=False)
        rows = self._prepared(X, sample_weight).hold_if_fits()
        centers, weights = kmeans.absorb(rows, self._centers, self._weights)
        self._keep(centers, weights, kmeans.squared_error(rows, centers))
        self.labels_ = self._label(X)
        return self

    def predict(self, X: Any) -> Any:
        """The nearest centre of each row."""
        return self._label(self._new_matrix(X))

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre, (n_samples, n_clusters)."""
        X = self._new_matrix(X)
        return map_rows(self._centers.distances, X, working_dtype(X.dtype), self.n_clusters_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X, in one pass."""
        with session("KMeans.score"):
            rows = self._prepared(self._scoring_matrix(X), sample_weight)
            return -self._inertia(kmeans.squared_error(rows, self.cluster_centers_))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _spherical(self) -> bool:
        return self.metric == "cosine"

    @property
    def _centers(self) -> Centers:
        return Centers(self.cluster_centers_, self._spherical)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def _prepared(self, X: Any, sample_weight: Any) -> Rows:
        rows = self._rows(X, sample_weight=sample_weight)
        return rows.transform(unit_rows) if self._spherical else rows

    def _count(self, rows: Rows, rng: Generator) -> Clusters:
        if not isinstance(self.init, str):
            raise ValueError(
                "An array for init fixes the number of clusters, so n_clusters can't be 'auto'. "
                "Give the number of its rows, or leave init out."
            )
        return find_clusters(rows, rng)

    def _starts(self, rows: Rows, found: Clusters | None, rng: Generator) -> list[Float64s]:
        k = int(self.n_clusters) if found is None else len(found.centers)
        if not isinstance(self.init, str):
            given, n_init = [checked_array("init", self.init, (k, rows.n_features))], 1
        else:
            given = [found.centers] if found and self.init == "auto" else []
            n_init = chosen(self.n_init) or (10 if self.init == "random" else 1)
        starts = [unit_rows(centers) if self._spherical else centers for centers in given]
        if missing := n_init - len(starts):
            starts += kmeans.starts(rows, k, self.init, missing, rng, self._spherical)
        return starts

    def _warn_if_poor(self, found: Clusters | None) -> None:
        if (n_filled := np.count_nonzero(self._weights)) < self.n_clusters_:
            kmeans.warn_of_empty(int(n_filled), self.n_clusters_)
        elif found and found.agreement(self.cluster_centers_) < _LEAST_AGREEMENT:
            warn(
                f"X has {self.n_clusters_} clusters, but they are not round enough for k-means, "
                "which cuts through them. Use GaussianMixture or SpectralClustering."
            )

    def _keep(self, centers: Any, weights: Float64s, squared_error: float) -> None:
        self.cluster_centers_, self.n_clusters_, self._weights = centers, len(centers), weights
        self.inertia_ = self._inertia(squared_error)

    def _inertia(self, squared_error: float) -> float:
        # Between unit vectors, ρ² = 2(1 − cos).
        return squared_error / 2 if self._spherical else squared_error

    def _label(self, X: Any) -> Any:
        return map_rows(self._centers.labels, X, np.int32)
