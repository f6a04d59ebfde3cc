from collections.abc import Callable
from typing import Any

import numpy as np

from daskweak._engine import warn
from daskweak._types import Float64s, Ints
from daskweak.model_selection import _steps
from daskweak.model_selection._curve import KCurve
from daskweak.model_selection._labelled import count_rows
from daskweak.model_selection._sizes import checked_ks, resized, size_parameter

_STEPS: dict[str, Callable[[Ints, Float64s], Float64s]] = {
    "inertia": _steps.of_cost,
    "cost": _steps.of_cost,
    "quality": _steps.of_quality,
    "BIC": _steps.of_criterion,
}


def choose_k(
    estimator: Any, X: Any, ks: Any = range(1, 21), *, sample_weight: Any = None
) -> KCurve:
    """Fit a clusterer with each number of clusters, and look for a step in its functional.

    The functional is `inertia_` or `cost_`, which fall with k; `quality_`, which is maximised; or a
    mixture's `bic`. Where the curve has no step, `best` is None and a warning says so. A single
    cluster makes no step.

    Parameters
    ----------
    estimator : a clusterer with `n_clusters` or `n_components`
        It is cloned, and only one fit is kept at a time.
    X : whatever the estimator takes
    ks : integers
        The numbers to try. One below and one above them are fitted too, to judge the ends.
    sample_weight : array (n_samples,) or None

    Returns
    -------
    KCurve
        With `best`, `ks`, `scores` and `steps`. `daskweak.plot.k_curve` draws it.
    """
    parameter, n_rows = size_parameter(estimator, "choose_k"), count_rows(X)
    ks = checked_ks(ks, n_rows)
    tried = np.union1d(ks, np.clip([ks[0] - 1, ks[-1] + 1], 1, n_rows))
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    results = [
        _functional(resized(estimator, parameter, k).fit(X, **weights), X, weights) for k in tried
    ]
    functional, scores = results[0][0], np.array([score for _, score in results], np.float64)

    # A quality compares clusters, so it says nothing of a single one.
    judged = np.isfinite(scores) & ((tried > 1) | (functional != "quality"))
    steps = np.full(len(tried), np.nan)
    if np.count_nonzero(judged) > 1:
        steps[judged] = _STEPS[functional](tried[judged], scores[judged])
    scores, steps = scores[np.isin(tried, ks)], steps[np.isin(tried, ks)]
    if (steps >= 1).any():
        return KCurve(int(ks[np.nanargmax(steps)]), ks, scores, steps, functional)
    warn(
        f"There is no clear k: the {functional} makes no step from {ks[0]} to {ks[-1]} clusters. "
        "X may be one cluster, or have more than that, or ones that this method can't part."
    )
    return KCurve(None, ks, scores, steps, functional)


def _functional(model: Any, X: Any, weights: dict[str, Any]) -> tuple[str, float]:
    for name in ("quality", "inertia", "cost"):
        if hasattr(model, f"{name}_"):
            return name, getattr(model, f"{name}_")
    if hasattr(model, "bic"):
        return "BIC", model.bic(X, **weights)
    raise ValueError(
        f"{type(model).__name__} has no inertia_, cost_, quality_ or bic for choose_k to follow. "
        "Give another clusterer; SpectralClustering chooses for itself with n_clusters='auto'."
    )
