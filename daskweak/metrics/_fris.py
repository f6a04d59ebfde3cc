from functools import partial
from typing import Any

import numpy as np

from daskweak._algorithms.taxonomy.fris_tdr import draw_pool
from daskweak._algorithms.taxonomy.stolps import Stolps, members_of
from daskweak._base import inputs
from daskweak._base.categories import Categories
from daskweak._base.distances import METRIC_PARAMETERS, learn_metric
from daskweak._base.parameters import check_parameters, generator
from daskweak._base.stolps import STOLP_PARAMETERS
from daskweak._engine import map_rows, new_seed, open_rows, session
from daskweak._types import Float64s, Matrix
from daskweak.metrics._labels import Clusters

_SCORE_PARAMETERS = {
    **METRIC_PARAMETERS,
    **{name: STOLP_PARAMETERS[name] for name in ("max_samples", "random_state")},
}


def fris_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    max_samples: int = 3072,
    random_state: Any = 0,
    **metric_params: Any,
) -> float:
    """FRiS compactness: how much nearer rows are to their own prototype than to a rival, -1 to 1.

    It is the mean of (r₂ − r₁) / (r₂ + r₁), where r₁ is the distance to the medoid of the row's
    cluster, and r₂ to the nearest medoid of another. Unlike the silhouette it takes linear time:
    three passes. It favours round clusters.

    Parameters
    ----------
    X : array or frame (n_samples, n_features)
    labels : array (n_samples,)
        Any values but missing ones.
    metric, **metric_params
        As in `pairwise_distances`.
    max_samples : int
        The medoids are those of so many rows, drawn evenly from the clusters. The mean is over all.
    random_state : int, RandomState or None
    """
    check_parameters("fris_score", locals(), _SCORE_PARAMETERS)
    with session("fris_score"):
        X = Categories.of(X).encode(X) if metric == "hamming" else X
        X = inputs.as_whole_matrix(X, "fris_score", accept_sparse=False)
        names, _, codes = Clusters.of(labels, X.shape[0])
        if not 1 < len(names) < X.shape[0]:
            raise ValueError(
                f"The {X.shape[0]} rows are in {len(names)} clusters. FRiS needs at least two "
                "clusters, and fewer than there are rows."
            )
        rows = open_rows(X, codes).hold_if_fits()
        learnt, seed = learn_metric(metric, metric_params, rows), new_seed(generator(random_state))
        pool = draw_pool(learnt, rows, len(names), max_samples, seed)
        medoids = [pool.medoid(members) for members in members_of(np.asarray(pool.data.y))]
        stolps = pool.stolps(np.array(medoids), np.arange(len(names)))
        return rows.reduce(stolps.total) / rows.n_rows


def fris_similarity(
    X: Any, own: Any, rivals: Any, *, metric: str = "euclidean", **metric_params: Any
) -> Any:
    """The function of rival similarity: how like `own` each row is, in competition with `rivals`.

    It is (r₂ − r₁) / (r₂ + r₁), for the distances r₁ to the nearest of `own` and r₂ to the nearest
    of `rivals`: 1 on one of the former, -1 on one of the latter, and 0 midway. It is lazy if X is.

    Parameters
    ----------
    X : array or frame (n_samples, n_features)
    own, rivals : arrays or frames with the same columns, in memory
    metric, **metric_params
        As in `pairwise_distances`. What a metric learns, it learns from X.
    """
    owner = "fris_similarity"
    check_parameters(owner, locals(), METRIC_PARAMETERS)
    columns = {tuple(each.columns) for each in (X, own, rivals) if hasattr(each, "columns")}
    with session(owner):
        categories = Categories.of(X) if metric == "hamming" else Categories({})
        X, *sides = (
            inputs.as_whole_matrix(categories.encode(each), owner, accept_sparse=False)
            for each in (X, own, rivals)
        )
        if len(columns) > 1 or any(side.shape[1] != X.shape[1] for side in sides):
            raise ValueError("X, own and rivals have different columns. Select the same ones.")
        learnt = learn_metric(metric, metric_params, open_rows(X))
    points = np.vstack([map_rows(learnt, np.asarray(side), np.float64) for side in sides])
    classes = np.repeat([0, 1], [len(side) for side in sides])
    return map_rows(partial(_to_own, Stolps(learnt, points, classes)), X, np.float64)


def _to_own(stolps: Stolps, X: Matrix) -> Float64s:
    return stolps.similarity(X, np.zeros(X.shape[0], np.int64))
