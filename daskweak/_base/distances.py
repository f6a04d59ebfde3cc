"""The parameters `metric` and `metric_params`, and the base of estimators that take them."""

from collections.abc import Mapping
from typing import Any

from daskweak._algorithms.distances import TERMS, Metric
from daskweak._base.categories import CategoricalEstimator
from daskweak._base.parameters import NONE, POSITIVE, Allowed, checked_array, one_of
from daskweak._engine import Rows

METRIC_PARAMETERS = {
    "metric": one_of(*TERMS),
    "metric_params": NONE | Allowed("a dict", lambda value: isinstance(value, Mapping)),
}
_SETTINGS = {"cosine": [], "hamming": [], "potential": ["w", "gamma"]}


def learn_metric(name: str, params: Mapping[str, Any] | None, rows: Rows) -> Metric:
    """The metric that a user asks for, for these rows."""
    params, known = params or {}, _SETTINGS.get(name, ["w"])
    if unknown := [key for key in params if key not in known]:
        raise ValueError(
            f"metric_params has {unknown[0]!r}, but metric={name!r} takes "
            f"{' and '.join(map(repr, known)) or 'no settings'}. Leave it out."
        )
    w, gamma = params.get("w"), params.get("gamma")
    if w is not None:
        w = checked_array("w", w, (rows.n_features,))
        if w.min() < 0 or not w.any():
            raise ValueError("The column weights w must be at least 0, and one of them positive.")
    if gamma is not None and not POSITIVE.contains(gamma):
        raise ValueError(f"gamma must be a positive number. Got {gamma!r} instead.")
    return Metric.learn(name, rows, w, None if gamma is None else float(gamma))


class MetricEstimator(CategoricalEstimator):
    """Has `METRIC_PARAMETERS`. With "hamming", X may have text and categorical columns.

    In `fit`, `self._coordinates(self._rows(self._training_matrix(X)))` gives the rows to work on.
    For new rows, a function for `map_rows` gets the same coordinates from `self._metric(block)`.
    """

    metric: str
    metric_params: Mapping[str, Any] | None

    @property
    def _takes_categories(self) -> bool:
        return self.metric == "hamming"

    def _coordinates(self, rows: Rows) -> Rows:
        """Learn `_metric`, and return a recipe for the rows' coordinates in it."""
        self._metric = learn_metric(self.metric, self.metric_params, rows)
        return self._metric.of(rows)
