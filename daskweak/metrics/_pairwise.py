from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from daskweak._algorithms.distances import Metric
from daskweak._base import inputs
from daskweak._base.categories import Categories
from daskweak._base.distances import METRIC_PARAMETERS, learn_metric
from daskweak._base.parameters import check_parameters
from daskweak._engine import map_rows, open_rows, session, working_dtype
from daskweak._kernels.matrices import dense
from daskweak._types import Floats, Matrix

_OWNER = "pairwise_distances"
# A lazy result's chunks have at most so many rows of either side, which is 128 MiB of float64.
_CHUNK_SIDE = 4096


def pairwise_distances(X: Any, Y: Any = None, metric: str = "euclidean", **params: Any) -> Any:
    """The distance from each row of X to each row of Y, (len(X), len(Y)).

    The result is a lazy dask array if either side is lazy, and float32 if both are float32. Y alone
    gives what a metric learns: its categories, the spreads for "seuclidean", the default `gamma`.
    That reads Y at once, as does finding its length where that is unknown.

    Parameters
    ----------
    X, Y : arrays or frames with the same columns
        Y defaults to X.
    metric : "euclidean", "seuclidean", "cosine", "manhattan", "hamming" or "potential"
        "hamming" counts the columns that differ, and takes text and categorical ones too.
        "potential" is √(2 − 2·exp(−γρ²)), for the Euclidean distance ρ.
    **params
        `w`, a weight for each column, except with "cosine" and "hamming". `gamma`, for "potential";
        by default 1 / the median ρ².
    """
    check_parameters(_OWNER, {"metric": metric, "metric_params": params}, METRIC_PARAMETERS)
    with session(_OWNER):
        X, Y = _matrices(X, X if Y is None else Y, metric)
        learnt = learn_metric(metric, params, open_rows(Y, local=True))
    dtype = np.result_type(working_dtype(X.dtype), working_dtype(Y.dtype))
    if not isinstance(X, da.Array) and not isinstance(Y, da.Array):
        points = map_rows(partial(_coordinates, learnt), Y, np.float64)
        return map_rows(partial(_to_points, learnt, points, dtype), X, dtype, len(points))
    left, right = (_lazy_coordinates(learnt, side) for side in (X, Y))
    meta, distances = np.empty((0, 0), dtype), partial(_between, learnt, dtype)
    return da.blockwise(
        distances, "ij", left, "if", right, "jf", meta=meta, concatenate=True, align_arrays=False
    )


def _matrices(X: Any, Y: Any, metric: str) -> tuple[Any, Any]:
    names = [list(side.columns) for side in (X, Y) if hasattr(side, "columns")]
    if len(names) == 2 and names[0] != names[1]:
        raise ValueError(f"X has the columns {names[0]}, but Y {names[1]}. Select the same ones.")
    categories, same = Categories.of(Y) if metric == "hamming" else Categories({}), X is Y
    Y = inputs.as_whole_matrix(categories.encode(Y), _OWNER, accept_sparse=False)
    X = Y if same else inputs.as_matrix(categories.encode(X), _OWNER, accept_sparse=False)
    if X.shape[1] != Y.shape[1]:
        raise ValueError(f"X has {X.shape[1]} columns, but Y {Y.shape[1]}. Select the same ones.")
    return X, Y


def _coordinates(metric: Metric, X: Matrix) -> Floats:
    return metric(dense(X).astype(np.float64))


def _lazy_coordinates(metric: Metric, X: Any) -> da.Array:
    X = X if isinstance(X, da.Array) else da.from_array(X, (_CHUNK_SIDE, -1))
    if max(X.chunks[0]) > _CHUNK_SIDE:
        sizes = (min(_CHUNK_SIDE, n - i) for n in X.chunks[0] for i in range(0, n, _CHUNK_SIDE))
        X = X.rechunk({0: tuple(sizes)})
    width = X.shape[1] + metric.space.spherical
    return map_rows(partial(_coordinates, metric), X, np.float64, width)


def _between(metric: Metric, dtype: Any, X: Floats, points: Floats) -> Floats:
    return metric.between(X, points).astype(dtype, copy=False)


def _to_points(metric: Metric, points: Floats, dtype: Any, X: Matrix) -> Floats:
    return _between(metric, dtype, _coordinates(metric, X), points)
