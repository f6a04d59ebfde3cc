"""The curve to show beside a number of clusters that "auto" chose."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator, clone

from daskweak._engine import logger, open_rows, sample, sample_size, session
from daskweak._types import Ints, Matrix
from daskweak.cluster import SpectralClustering
from daskweak.model_selection import choose_k

_SAMPLE_ROWS, _ROWS_PER_CLUSTER = 3_000, 20
_POINTS_EACH_SIDE = 6


def chosen_k(model: BaseEstimator) -> int | None:
    for name in "n_clusters", "n_components":
        if getattr(model, name, None) == "auto" and hasattr(model, f"{name}_"):
            return int(getattr(model, f"{name}_"))
    return None


def k_curve(model: BaseEstimator, X: da.Array, k: int) -> dict[str, Any]:
    """Of fits to a sample, with a few more and fewer clusters than k. It takes one pass."""
    with session("k_curve"):
        rows = open_rows(X)
        drawn = sample(rows, sample_size(rows, max(_SAMPLE_ROWS, _ROWS_PER_CLUSTER * k)), seed=0).X
    ks = np.arange(max(k - _POINTS_EACH_SIDE, 1), min(k + _POINTS_EACH_SIDE, len(drawn)) + 1)
    with _quietly():
        criterion, scores = _scores(model, drawn, ks)
    return {"criterion": criterion, "best": k, "ks": ks, "scores": scores}


@contextmanager
def _quietly() -> Iterator[None]:
    """Warnings and log lines about these trials would seem to be about the user's fit."""
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.disabled = was_disabled


def _scores(model: BaseEstimator, X: Matrix, ks: Ints) -> tuple[str, Any]:
    if isinstance(model, SpectralClustering):
        wider = clone(model).set_params(n_clusters=1, n_components=int(ks[-1]))
        return "eigenvalue", wider.fit(X).eigenvalues_[ks - 1]
    curve = choose_k(model, X, ks)
    return curve.functional, curve.scores
