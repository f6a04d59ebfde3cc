from itertools import count, islice
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from daskweak._algorithms.centers import guided, kmeans
from daskweak._algorithms.centers.constrained import Classes, Constraints, Solution, solve
from daskweak._algorithms.centers.kmeans import Centers
from daskweak._algorithms.centers.links import Links
from daskweak._base import Estimator, fitting, inputs, labels
from daskweak._base.parameters import BOOLEAN, NONE, NOT_NEGATIVE, RANDOM_STATE, Allowed, integer
from daskweak._engine import Rows, map_rows, session, warn, working_dtype
from daskweak._kernels.matrices import dense
from daskweak._types import Float64s, Ints, Matrix, Values

_USUAL_CLUSTERS = 8


class ConstrainedKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means guided by a few labels, or by pairs of rows that belong together or apart.

    Use it to give clusters your own names, or to find new groups beside those that you know. Each
    class of y starts a cluster at its mean (Basu, Banerjee and Mooney, 2002). Every must-link and
    cannot-link holds in `labels_`, or the fit raises an error (Wagstaff et al., 2001).

    It makes the passes of `KMeans`, and two more. Labels stay with their blocks, so there may be
    any number. The client holds the linked rows, and k costs for each that has a cannot-link.

    Parameters
    ----------
    n_clusters : int or None
        At least the number of classes. None is one for each class, or 8 without y.
    pin : bool
        Whether labelled rows stay in their class's cluster. If not, they only place its start,
        which is the better choice when some labels are wrong.
    unlabelled : "auto", None or a label
        Missing values in y are always unlabelled. "auto" adds -1, unless y is all -1 and +1.
    max_iter : int
    tol : float
        As in `KMeans`. With 0 the iterations are the textbook's, and end at its fixed point.
    random_state : int, RandomState or None
        It has no part when every cluster has a class.

    Attributes
    ----------
    classes_ : array (n_clusters,)
        The clusters' names, sorted: the classes of y, and for the other clusters the least unused
        numbers from 0, or "cluster 1", "cluster 2", ... beside text.
    cluster_centers_ : array (n_clusters, n_features)
        In the order of `classes_`.
    labels_ : array (n_samples,)
        Members of `classes_`. For dask input, a lazy recipe over X and y.
    inertia_ : float
        The weighted sum of squared distances from rows to the centres of their `labels_`.
    n_clusters_, n_iter_, converged_
    history_ : array (n_iter_,)
        The centres' total squared shift in each iteration.
    """

    _accepts_sparse = True
    _allowed: ClassVar[dict[str, Allowed]] = {
        "n_clusters": NONE | integer(1),
        "pin": BOOLEAN,
        "max_iter": integer(1),
        "tol": NOT_NEGATIVE,
        "random_state": RANDOM_STATE,
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        pin: bool = True,
        unlabelled: Any = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.pin = pin
        self.unlabelled = unlabelled
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    @fitting
    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        must_link: Any = None,
        cannot_link: Any = None,
    ) -> Self:
        """Find the centres. Links are pairs of row numbers from 0, of shape (m, 2)."""
        X = self._training_matrix(X)
        n_rows = X.shape[0]
        links = Links.of(
            _pairs("must_link", must_link, n_rows), _pairs("cannot_link", cannot_link, n_rows)
        )
        codes = self._name_clusters(y, n_rows)
        source = self._rows(X, codes, sample_weight)
        kmeans.require_room(source, self.n_clusters_, "n_clusters")
        rows = source.hold_if_fits()
        classes = None if codes is None else Classes.of(rows, self.n_clusters_)
        constraints = Constraints.of(rows, links, classes if self.pin else None)
        start = self._start(rows, classes, links)
        self._keep(source, solve(rows, constraints, start, self.max_iter, self.tol))
        return self

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """The `labels_` of a fit. Unlike other clusterers', it uses y."""
        return self.fit(X, y, **fit_params).labels_

    def predict(self, X: Any) -> Any:
        """The name of each row's nearest centre. Labels and links bind only the rows of `fit`."""
        X, centers, names = self._new_matrix(X), Centers(self.cluster_centers_), self.classes_

        def nearest(block: Matrix) -> Values:
            return names[centers.labels(block)]

        return map_rows(nearest, X, names.dtype)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre, (n_samples, n_clusters)."""
        X, centers = self._new_matrix(X), Centers(self.cluster_centers_)
        return map_rows(centers.distances, X, working_dtype(X.dtype), self.n_clusters_)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the squared distances of X to the nearest centres, in one pass."""
        with session("ConstrainedKMeans.score"):
            rows = self._rows(self._scoring_matrix(X), sample_weight=sample_weight)
            return -kmeans.squared_error(rows, self.cluster_centers_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def _name_clusters(self, y: Any, n_rows: int) -> Any:
        """Set `classes_`. Returns each row's cluster or -1, if there is a y."""
        y = None if y is None else inputs.as_column(y, "y", n_rows)
        given = np.empty(0) if y is None else labels.find_labelled_classes(y, self.unlabelled)
        self.n_clusters_ = k = self.n_clusters or len(given) or _USUAL_CLUSTERS
        if len(given) > k:
            raise ValueError(
                f"y has {len(given)} classes, but n_clusters={k}. Raise it, or leave it at None."
            )
        if n_rows < k:
            raise ValueError(
                f"n_samples={n_rows} should be >= n_clusters={k}. Give more rows, or lower it."
            )
        names = _with_new_names(given, k, self.unlabelled)
        self.classes_, clusters = np.unique(names, return_inverse=True)
        # y is read by its own values, which may differ from the names: dates become text.
        by_cluster = np.full(k, None)
        by_cluster[clusters[: len(given)]] = list(given)
        return None if y is None else labels.encode(y, by_cluster)

    def _start(self, rows: Rows, classes: Classes | None, links: Links) -> Float64s:
        k, rng = self.n_clusters_, self._generator()
        if classes is None:
            if links.n_groups:
                return guided.agreeing_with_links(rows, links, k, rng)
            return kmeans.starts(rows, k, "auto", 1, rng)[0]
        centers, seeded = np.empty((k, rows.n_features)), classes.clusters
        centers[seeded] = seeds = dense(classes.groups.means)
        if len(seeded) < k:
            centers[np.setdiff1d(range(k), seeded)] = guided.beside_seeds(rows, seeds, k, rng)
        return centers

    def _keep(self, source: Rows, solution: Solution) -> None:
        self.cluster_centers_, self.inertia_ = solution.labeller.centers, solution.inertia
        named = source.map(solution.labeller).map(self.classes_.take)
        self.labels_ = source.result(named, self.classes_.dtype)
        self.n_iter_, self.converged_ = len(solution.loop), solution.loop.converged
        self.history_ = np.array(solution.loop.history)
        if (found := np.count_nonzero(solution.weights)) < self.n_clusters_:
            warn(
                f"Only {found} of the {self.n_clusters_} clusters have rows. X may have too few "
                "distinct rows that are free to move: lower n_clusters.",
                ConvergenceWarning,
            )


def _pairs(name: str, pairs: Any, n_rows: int) -> Ints:
    try:
        numbers = np.asarray([] if pairs is None else pairs)
    except ValueError:
        numbers = np.asarray(pairs, object)
    if numbers.size == 0:
        return np.empty((0, 2), np.int64)
    if numbers.shape[1:] != (2,) or numbers.dtype.kind not in "iu":
        raise ValueError(
            f"{name} holds {numbers.dtype} in the shape {numbers.shape}. "
            "Give pairs of row numbers, as integers of shape (m, 2)."
        )
    if (outside := (numbers < 0) | (numbers >= n_rows)).any():
        raise ValueError(
            f"{name} names row {numbers[outside][0]}, but X has the rows 0 to {n_rows - 1}."
        )
    return numbers.astype(np.int64)


def _with_new_names(classes: Values, k: int, unlabelled: Any) -> Values:
    """k names, the classes first."""
    if len(classes) == k:
        return classes
    are_numbers = classes.dtype.kind in "biuf"
    known = classes.tolist() if are_numbers else classes.astype(str).tolist()
    candidates = count() if are_numbers else map("cluster {}".format, count(1))
    taken = {*known, unlabelled}
    fresh = (name for name in candidates if name not in taken)
    return np.array([*known, *islice(fresh, k - len(known))])
