from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from daskweak._algorithms.centers.kmeans import warn_of_empty
from daskweak._algorithms.taxonomy.fris_tax import Search, draw_pool
from daskweak._base import fitting
from daskweak._base.distances import learn_metric
from daskweak._base.parameters import AUTO, BOOLEAN, Allowed, chosen, integer
from daskweak._base.stolps import STOLP_PARAMETERS, StolpEstimator
from daskweak._engine import map_rows, warn

# For Gaussian rows, about half the root mean square distance to their mean.
_RIVAL_SHARE = 0.35


class FrisTax(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, StolpEstimator):
    """FRiS-Tax: real rows as prototypes, as many as the data shows, joined into shapes.

    For when each cluster should have an example that you can look at, or rows have no mean, as with
    categories. Prototypes are added one by one for the greatest rival similarity (FRiS), which is
    (r₂ − r₁) / (r₂ + r₁) for a row's distances to its own prototype and to the nearest rival.

    They are chosen from a sample that favours distant rows, and whose distances are all held:
    8 · max_samples² bytes. That takes two passes, and `quality_` one.

    Parameters
    ----------
    n_clusters : int or "auto"
    join : bool
        Let a cluster have several prototypes, where the rows don't thin out between them. That
        follows bent shapes, finds small clusters beside large ones, and can find that there is only
        one. Without it, "auto" is the number with the greatest mean FRiS.
    rival_distance : float or "auto"
        r*, the distance to the virtual rival against which a new prototype is chosen. "auto" is
        0.35 of the median distance between rows.
    metric : "euclidean", "seuclidean", "cosine", "manhattan", "hamming" or "potential"
        With "hamming", X may have text and categorical columns.
    metric_params : dict or None
        Column weights `w`, and the potential function's `gamma`.
    max_prototypes : int
        The most that are tried, unless `n_clusters` is more.
    max_samples : int
        The size of the sample. With no more rows in X, the search is exact and not random.
    random_state : int, RandomState or None

    Attributes
    ----------
    prototypes_ : array (n_prototypes, n_features)
    prototype_indices_, prototype_labels_ : arrays (n_prototypes,)
        Their row numbers in X, and their clusters.
    labels_ : array (n_samples,)
        For dask input, a lazy recipe over X.
    quality_ : float
        Q, the mean FRiS of all rows against the other clusters; 0 for a single cluster.
    qualities_ : array
        Q on the sample with 1, 2, ... prototypes, before any are joined.
    n_clusters_, rival_distance_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": integer(1) | AUTO,
        "join": BOOLEAN,
        **STOLP_PARAMETERS,
    }

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        join: bool = True,
        rival_distance: float | str = "auto",
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        max_prototypes: int = 128,
        max_samples: int = 3072,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.join = join
        self.rival_distance = rival_distance
        self.metric = metric
        self.metric_params = metric_params
        self.max_prototypes = max_prototypes
        self.max_samples = max_samples
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Choose the prototypes. A row of weight w counts as w copies."""
        X, k = self._training_matrix(X), chosen(self.n_clusters)
        if k is not None:
            self._require_rows(X.shape[0], "n_clusters")
            if k > self.max_samples:
                raise ValueError(
                    f"n_clusters={k} exceeds max_samples={self.max_samples}. Raise that."
                )
        rows = self._rows(X, sample_weight=sample_weight).hold_if_fits()
        metric = learn_metric(self.metric, self.metric_params, rows)
        pool = draw_pool(metric, rows, self.max_samples, self._generator())
        search = Search.of(pool, k, self.max_prototypes, self._rival_distance(pool, _RIVAL_SHARE))
        taxa = search.best(k, self.join)
        self._keep_stolps(pool, *taxa, rows)
        self.prototype_labels_, self.n_clusters_ = self._stolps.classes, taxa.n_classes
        self.qualities_ = search.qualities
        self.labels_ = map_rows(self._stolps.codes, X, np.int32)
        if k is not None and taxa.n_classes < k:
            warn_of_empty(taxa.n_classes, k)
        if k is None and taxa.n_classes > max(0.9 * self.max_prototypes, 1):
            warn(f"There may be more than {taxa.n_classes} clusters. Raise max_prototypes to see.")
        return self

    def predict(self, X: Any) -> Any:
        """The cluster of the nearest prototype."""
        X = self._new_matrix(X)
        return map_rows(self._stolps.codes, X, np.int32)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each cluster's nearest prototype."""
        X = self._new_matrix(X)
        return map_rows(self._stolps.distances, X, np.float64, self.n_clusters_)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_
