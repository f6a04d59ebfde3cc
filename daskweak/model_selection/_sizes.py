"""One clusterer at several numbers of clusters."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from daskweak._types import Ints


def size_parameter(estimator: Any, owner: str) -> str:
    known = estimator.get_params(deep=False)
    for name in ("n_clusters", "n_components"):
        if name in known:
            return name
    raise ValueError(
        f"{owner} sets n_clusters or n_components, and {type(estimator).__name__} has neither. "
        "Give a clusterer, and transform X beforehand if it needs that."
    )


def resized(estimator: Any, parameter: str, k: int) -> Any:
    return clone(estimator).set_params(**{parameter: int(k)})


def checked_ks(ks: Any, n_rows: int) -> Ints:
    """Ascending, and without repeats."""
    values = list(ks) if np.iterable(ks) else []
    if not values or not all(isinstance(k, Integral) and 1 <= int(k) <= n_rows for k in values):
        raise ValueError(
            f"ks must hold numbers of clusters from 1 to n_samples={n_rows}, as range(1, 21) does. "
            f"Got {ks!r} instead."
        )
    return np.unique(np.array(values, np.int64))


def labels_of(model: Any, X: Any) -> Any:
    """Of the rows X that the model was fitted to."""
    return model.labels_ if hasattr(model, "labels_") else model.predict(X)
