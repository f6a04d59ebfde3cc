from typing import Any

import numpy as np

from daskweak import _engine as engine
from daskweak._algorithms.silhouettes import silhouettes
from daskweak._base import inputs
from daskweak._base.categories import Categories
from daskweak._base.distances import METRIC_PARAMETERS, learn_metric
from daskweak._base.parameters import (
    AUTO,
    NONE,
    RANDOM_STATE,
    check_parameters,
    generator,
    integer,
)
from daskweak.metrics._labels import Clusters

_OWNER = "silhouette_score"
_ALLOWED = {
    **METRIC_PARAMETERS,
    "sample_size": AUTO | NONE | integer(1),
    "random_state": RANDOM_STATE,
}
_AFFORDABLE_PAIRS = 50_000**2
_LEAST_ROWS = 2000
# Even data below this size is worth several blocks, as each row meets thousands of others.
_SMALL_BYTES = 2**23


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str = "euclidean",
    sample_size: int | str | None = "auto",
    random_state: Any = 0,
    **metric_params: Any,
) -> float:
    """How much nearer rows are to their own cluster than to the next, from -1 to 1.

    A row's silhouette is (b − a) / max(a, b), where a is its mean distance to the rest of its
    cluster, and b the least such mean for another. This is their mean. It favours round clusters.

    Parameters
    ----------
    X : array or frame (n_samples, n_features)
    labels : array (n_samples,)
        Any values but missing ones.
    metric, **metric_params
        As in `pairwise_distances`.
    sample_size : "auto", int or None
        How many rows' silhouettes to average; None is all, in quadratic time. Each is measured
        against *all* rows, so the mean of m is unbiased, with a standard error of at most 1/√m.
        "auto" is all rows up to 50,000 or about 64 MiB, and beyond that fewer, down to 2,000. The
        client holds these rows.
    random_state : int, RandomState or None
    """
    check_parameters(_OWNER, locals(), _ALLOWED)
    with engine.session(_OWNER):
        X = Categories.of(X).encode(X) if metric == "hamming" else X
        X = inputs.as_whole_matrix(X, _OWNER, accept_sparse=False)
        _, sizes, codes = Clusters.of(labels, n_rows := X.shape[0])
        if not 1 < len(sizes) < n_rows:
            raise ValueError(
                f"The {n_rows} rows are in {len(sizes)} clusters. A silhouette needs at least two "
                "clusters, and fewer than there are rows."
            )
        effort = np.clip(_SMALL_BYTES / X.nbytes, 1, max(n_rows / 32, 1))
        rows = engine.open_rows(X, codes, effort=effort).hold_if_fits()
        learnt = learn_metric(metric, metric_params, rows)
        rows = learnt.of(rows)
        if isinstance(sample_size, str):
            sample_size = engine.sample_size(rows, _AFFORDABLE_PAIRS // n_rows, _LEAST_ROWS)
        size, seed = min(sample_size or n_rows, n_rows), engine.new_seed(generator(random_state))
        engine.logger.info("Averaging the silhouettes of %d of the %d rows", size, n_rows)
        return float(silhouettes(rows, engine.sample(rows, size, seed), sizes, learnt).mean())
