from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from daskweak._base.labelled import count_rows
from daskweak._engine import checkpointed, warn
from daskweak._types import Float64s, Ints
from daskweak.model_selection import _steps
from daskweak.model_selection._curve import KCurve
from daskweak.model_selection._sizes import checked_ks, resized, size_parameter


class _Functional(NamedTuple):
    name: str
    attribute: str
    steps: Callable[[Ints, Float64s], Float64s]
    mark: str | None = None  # another attribute, which tells it from the next of that name


_FUNCTIONALS = (
    _Functional("FRiS", "quality_", _steps.of_similarity, mark="rival_distance_"),
    _Functional("quality", "quality_", _steps.of_quality),
    _Functional("inertia", "inertia_", _steps.of_cost),
    _Functional("volume", "cost_", _steps.of_volume, mark="rules_"),
    _Functional("cost", "cost_", _steps.of_cost),
    _Functional("BIC", "bic", _steps.of_criterion),
)


@checkpointed("choose_k")
def choose_k(
    estimator: Any, X: Any, ks: Any = range(1, 21), *, sample_weight: Any = None
) -> KCurve:
    """Fit a clusterer with each number of clusters, and look for a step in its functional.

    The functional is `inertia_` or `cost_`, which fall with k; the `quality_` of `Krab` or
    `FrisTax`; or a mixture's `bic`. Where the curve has no step, `best` is None and a warning says
    so. A single cluster makes no step.

    Parameters
    ----------
    estimator : a clusterer with `n_clusters` or `n_components`
        It is cloned, and only one fit is kept at a time.
    X : whatever the estimator takes
    ks : integers
        The numbers to try. One below and two above them are fitted too, to judge the ends.
    sample_weight : array (n_samples,) or None

    Returns
    -------
    KCurve
        With `best`, `ks`, `scores` and `steps`. `daskweak.plot.k_curve` draws it.
    """
    parameter, n_rows = size_parameter(estimator, "choose_k"), count_rows(X)
    ks = checked_ks(ks, n_rows)
    tried = np.union1d(ks, np.clip([ks[0] - 1, ks[-1] + 1, ks[-1] + 2], 1, n_rows))
    weights = {} if sample_weight is None else {"sample_weight": sample_weight}
    scores = np.empty(len(tried))
    for i, k in enumerate(tried):
        functional, scores[i] = _measure(
            resized(estimator, parameter, k).fit(X, **weights), k, X, weights
        )

    # A quality compares clusters, so it says nothing of a single one.
    judged = np.isfinite(scores) & ((tried > 1) | (functional.attribute != "quality_"))
    steps = np.full(len(tried), np.nan)
    if np.count_nonzero(judged) > 1:
        steps[judged] = functional.steps(tried[judged], scores[judged])
    scores, steps = scores[np.isin(tried, ks)], steps[np.isin(tried, ks)]
    if (steps >= 1).any():
        return KCurve(int(ks[np.nanargmax(steps)]), ks, scores, steps, functional.name)
    warn(
        f"There is no clear k: the {functional.name} makes no step from {ks[0]} to {ks[-1]}. "
        "X may be one cluster, or have more than that, or ones that this method can't part."
    )
    return KCurve(None, ks, scores, steps, functional.name)


def _functionals(model: Any) -> tuple[_Functional, ...]:
    if hasattr(model, "linkage_matrix_") and getattr(model, "linkage", "ward") != "ward":
        return (_Functional("height", "cost_", partial(_steps.of_heights, model.linkage_matrix_)),)
    return _FUNCTIONALS


def _measure(model: Any, k: int, X: Any, weights: dict[str, Any]) -> tuple[_Functional, float]:
    for functional in _functionals(model):
        if hasattr(model, functional.attribute) and hasattr(model, functional.mark or "fit"):
            score = getattr(model, functional.attribute)
            score = score(X, **weights) if callable(score) else score
            # A curve that stalls because the method can't make so many clusters has no step there.
            is_short = getattr(model, "n_clusters_", k) < k
            return functional, np.nan if is_short and score != 0 else score
    raise ValueError(
        f"{type(model).__name__} has no inertia_, cost_, quality_ or bic for choose_k to follow. "
        "Give another clusterer; SpectralClustering chooses for itself with n_clusters='auto'."
    )
