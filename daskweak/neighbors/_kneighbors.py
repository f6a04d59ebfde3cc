from typing import Any

import numpy as np

from daskweak._algorithms.graphs.space import Space
from daskweak._algorithms.neighbors import search
from daskweak._base import inputs
from daskweak._base.graphs import GRAPH_PARAMETERS
from daskweak._base.parameters import AUTO, Allowed, check_parameters, generator, integer
from daskweak._engine import open_rows, session, working_dtype

_RECALL = 0.97
_ALLOWED = {
    "n_neighbors": integer(1),
    "metric": GRAPH_PARAMETERS["metric"],
    "recall": AUTO
    | Allowed("a number in (0, 1]", lambda value: np.isreal(value) and 0 < value <= 1),
    "random_state": GRAPH_PARAMETERS["random_state"],
}


def kneighbors(
    X: Any,
    n_neighbors: int = 5,
    *,
    metric: str = "euclidean",
    recall: float | str = "auto",
    random_state: Any = 0,
) -> tuple[Any, Any]:
    """The nearest other rows of every row of X.

    Parameters
    ----------
    X : array (n_samples, n_features)
        It is copied once, grouped by k-means cell, and must fit in the workers' memory.
    n_neighbors : int
    metric : "euclidean" or "cosine"
    recall : float or "auto"
        The share of true neighbours to find; the search measures on X how far it must look for
        that. 1 is brute force. "auto" is 1 up to 20,000 rows and 0.97 beyond. Sparse X is always
        searched by brute force.
    random_state : int, RandomState or None

    Returns
    -------
    distances, indices : arrays (n_samples, n_neighbors)
        Nearest first, equal distances by row number, and never the row itself. The distances are
        exact. For dask input both stay on the workers until they are dropped.
    """
    check_parameters("kneighbors", locals(), _ALLOWED)
    X, k = inputs.as_whole_matrix(X, "kneighbors", accept_sparse=True), int(n_neighbors)
    if k >= X.shape[0]:
        raise ValueError(
            f"n_neighbors={k} needs more than {k} rows, but X has {X.shape[0]}. Lower n_neighbors."
        )
    if isinstance(recall, str):
        recall = 1 if X.shape[0] <= search.EXACT_UP_TO else _RECALL
    with session("kneighbors"):
        source, cosine = open_rows(X), metric == "cosine"
        search.require_room(source, k, "Search a sample, or add workers.")
        rows = Space(cosine).of(source).hold_if_fits()
        rng = generator(random_state)
        grouped = search.group(rows, k, recall == 1, rng)
        # Later copies can't be among the k nearest, and would each be looked at as a tie.
        usable = grouped.rows.map(search.early_copies, k + 1).hold()
        grouped = search.calibrated(grouped, usable, k, recall, rng)
        lists = search.neighbors(grouped, grouped.regrouping.numbers, usable, k)
        back = grouped.regrouping.back
        squared, indices = (back(lists.field(name)).hold() for name in ("squared", "ids"))
        # Between unit vectors, ρ² = 2(1 − cos).
        distances = squared.map(np.divide, 2) if cosine else squared.map(np.sqrt)
        dtype = working_dtype(X.dtype)
        return source.result(distances.map(np.asarray, dtype), dtype, k), source.result(
            indices, np.int64, k
        )
