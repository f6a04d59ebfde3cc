from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning

from daskweak._algorithms.centers import seeding
from daskweak._algorithms.standardizing import ColumnMoments
from daskweak._algorithms.taxonomy import radii
from daskweak._algorithms.taxonomy.spheres import Covering, Fit, Ground, Spheres, settle
from daskweak._base import fitting
from daskweak._base.distances import METRIC_PARAMETERS, MetricEstimator
from daskweak._base.parameters import (
    AUTO,
    BOOLEAN,
    NONE,
    NOT_NEGATIVE,
    POSITIVE,
    RANDOM_STATE,
    Allowed,
    chosen,
    integer,
    one_of,
)
from daskweak._engine import Rows, map_rows, new_seed, sample, sample_size, warn
from daskweak._kernels.matrices import unit_rows
from daskweak._types import Float64s, Ints, Matrix

# Samples are drawn for so many clusters while their number is unknown.
_USUAL_COUNT = 32


class Forel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, MetricEstimator):
    """FOREL: taxa as spheres of one radius, each moved to the mean of the rows that it holds.

    For when you know how far apart the rows of a group may be, and not how many groups there are.
    Distant rows don't pull a centre. A row belongs to the first sphere that holds it, and outside
    them all to the nearest.

    Spheres are placed one after another on a sample, then moved together, in a pass over all rows
    for each move. With `radius` alone, that is repeated for the rows that are still outside.

    Parameters
    ----------
    n_clusters : int, "auto" or None
        So many spheres, with the least `cost_`; they may leave rows outside. Without it, as many as
        it takes to hold every row if `radius` is given, else a number that lasts as the radius
        shrinks.
    radius : float or None
        In the units of `metric`. None tries a ladder of radii.
    skat : bool
        Merge each unstable taxon into the one that its sphere drifts to. See `stable_`.
    metric : "euclidean", "seuclidean", "cosine" or "potential"
        Those in which rows have a mean. "seuclidean" suits columns in different units.
    metric_params : dict or None
        Column weights `w`, and the potential function's `gamma`.
    n_init : int
        Orders of the starting rows that are tried for a radius. With `radius` alone, the one that
        needs the fewest spheres wins.
    max_samples : int
        The most rows on which spheres are placed at a time. With no more in X, FOREL is exact.
    max_iter : int
        The most passes for the spheres of one sample.
    tol : float
        Those end when the centres' root mean square shift is at most this share of the radius.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : array (n_clusters_, n_features)
    labels_ : array (n_samples,)
        For dask input, a lazy recipe over X.
    sphere_centers_, sphere_labels_ : arrays (n_spheres, n_features) and (n_spheres,)
        Every sphere in order, and its cluster. Only `skat` gives a cluster several.
    stable_ : array (n_spheres,)
        The SKAT check: whether a sphere stays nearest to its place when the rows of the others
        attract it too. One that doesn't is the rim of another taxon.
    coverage_ : float
        The share of rows that lie within a sphere.
    cost_ : float
        The weighted sum of distances, not squared, from the rows to their spheres' centres.
    n_clusters_, radius_, n_iter_, converged_
    """

    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": integer(1) | AUTO | NONE,
        "radius": POSITIVE | NONE,
        "skat": BOOLEAN,
        **METRIC_PARAMETERS,
        "metric": one_of("euclidean", "seuclidean", "cosine", "potential"),
        "n_init": integer(1),
        "max_samples": integer(1),
        "max_iter": integer(1),
        "tol": NOT_NEGATIVE,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_clusters: int | str | None = None,
        *,
        radius: float | None = None,
        skat: bool = False,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_init: int = 2,
        max_samples: int = 2**16,
        max_iter: int = 10,
        tol: float = 0.01,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.radius = radius
        self.skat = skat
        self.metric = metric
        self.metric_params = metric_params
        self.n_init = n_init
        self.max_samples = max_samples
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @fitting
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Place the spheres. A row of weight w counts as w copies."""
        X, k = self._training_matrix(X), chosen(self.n_clusters)
        if k is not None:
            self._require_rows(X.shape[0], "n_clusters")
            radii.require_room(X.shape[0], k)
        source = self._rows(X, sample_weight=sample_weight).hold_if_fits()
        rows, rng = self._coordinates(source), self._generator()
        size = max(sample_size(rows, self.max_samples), k or 1)
        if k is None and self.radius is not None:
            ground = Ground.of(self._metric, sample(rows, size, new_seed(rng)))
            covering = Covering(rows, size, self.n_init, self.max_iter, self.tol)
            fit = covering.run(ground, self._metric.to_gap(self.radius), rng)
        else:
            data = seeding.weighted_sample(rows, k or _USUAL_COUNT, size, rng)
            ground = Ground.of(self._metric, data)
            fit = settle(rows, self._search(ground, k, rng), self.max_iter, self.tol)
        if k is not None and len(fit.spheres) < k:
            cause = "X may have too few distinct rows" if self.radius is None else "Lower radius"
            message = f"Only {len(fit.spheres)} of the {k} spheres have rows. {cause}."
            warn(message, ConvergenceWarning)
        self._keep(fit, ground.skat(fit.spheres), source)
        self.labels_ = self._label(X)
        return self

    def predict(self, X: Any) -> Any:
        """The cluster of the first sphere that holds each row, or else of the nearest."""
        return self._label(self._new_matrix(X))

    def transform(self, X: Any) -> Any:
        """The distance from each row to each of `cluster_centers_`, (n_samples, n_clusters_)."""
        X = self._new_matrix(X)
        distances = partial(_distances, self._spheres, self._leaders)
        return map_rows(distances, X, np.float64, self.n_clusters_)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def _search(self, ground: Ground, k: int | None, rng: Generator) -> Spheres:
        if k is None:
            k = radii.lasting_count(ground.thinned(_USUAL_COUNT, rng), rng)
        if k is None:
            warn("No number of taxa lasts, so Forel makes one. Give n_clusters or radius for more.")
            k = 1
        reach = None if self.radius is None else self._metric.to_gap(self.radius)
        best = radii.best_spheres(ground.thinned(k, rng), k, reach, self.n_init, rng)
        return ground.cover(best.reach, ground.order(rng), k, best.centers)[0]

    def _keep(self, fit: Fit, leaders: Ints, source: Rows) -> None:
        spheres, numbers = fit.spheres, np.arange(len(fit.spheres))
        self._spheres, self.stable_ = spheres, leaders == numbers
        self._leaders, labels = np.unique(leaders if self.skat else numbers, return_inverse=True)
        self.sphere_centers_ = self._in_units_of(source, spheres.centers)
        self.sphere_labels_ = labels.astype(np.int32)
        self.cluster_centers_ = self.sphere_centers_[self._leaders]
        self.n_clusters_ = len(self._leaders)
        self.radius_ = spheres.radius if self.radius is None else float(self.radius)
        self.coverage_ = 1 - fit.totals.outside / source.total_weight
        self.cost_, self.n_iter_, self.converged_ = fit.totals.cost, fit.n_passes, fit.converged

    def _in_units_of(self, source: Rows, centers: Float64s) -> Float64s:
        """A column that the metric ignores gets its mean, which takes a pass."""
        space = self._metric.space
        if space.spherical:
            return unit_rows(np.ascontiguousarray(centers[:, :-1]))
        if space.factors is None:
            return centers
        used = space.factors > 0
        means = 0.0 if used.all() else source.reduce(ColumnMoments.of).means
        return np.where(used, centers / np.where(used, space.factors, 1), means)

    def _label(self, X: Any) -> Any:
        return map_rows(partial(_labels, self._spheres, self.sphere_labels_), X, np.int32)


def _labels(spheres: Spheres, labels: Ints, X: Matrix) -> Ints:
    return labels[spheres.owners(spheres.metric(X))]


def _distances(spheres: Spheres, leaders: Ints, X: Matrix) -> Float64s:
    return spheres.metric.between(spheres.metric(X), spheres.centers[leaders])
