"""The base of the estimators that choose rows as prototypes, by rival similarity."""

from typing import Any

import numpy as np

from daskweak._algorithms.taxonomy.stolps import Pool
from daskweak._base.distances import METRIC_PARAMETERS, MetricEstimator
from daskweak._base.parameters import AUTO, POSITIVE, RANDOM_STATE, Allowed, integer
from daskweak._engine import Rows, map_rows
from daskweak._types import Floats, Ints, Values

# The distances between so many rows take 2 GiB.
_MOST_SAMPLES = 16_384

STOLP_PARAMETERS = {
    "rival_distance": AUTO | POSITIVE,
    **METRIC_PARAMETERS,
    "max_prototypes": integer(1),
    "max_samples": Allowed(
        f"an integer from 1 to {_MOST_SAMPLES}, as all distances between those rows are held",
        lambda value: integer(1).contains(value) and value <= _MOST_SAMPLES,
    ),
    "random_state": RANDOM_STATE,
}


class StolpEstimator(MetricEstimator):
    """Has `STOLP_PARAMETERS`."""

    rival_distance: float | str

    def similarity(self, X: Any) -> Any:
        """Each row's FRiS to its predicted group: 1 on a prototype, and 0 on a border."""
        X = self._new_matrix(X)
        return map_rows(self._stolps.similarity, X, np.float64)

    def _rival_distance(self, pool: Pool, share: float) -> float:
        given = self.rival_distance
        self.rival_distance_ = share * pool.spread if isinstance(given, str) else float(given)
        return self.rival_distance_

    def _keep_stolps(self, pool: Pool, chosen: Ints, classes: Ints, rows: Rows) -> None:
        """One pass, for `quality_`."""
        self._stolps = pool.stolps(chosen, classes)
        self.prototype_indices_ = pool.data.numbers[chosen]
        self.prototypes_ = self._as_given(np.array(pool.data.X[chosen], rows.dtype))
        self.quality_ = rows.reduce(self._stolps.total) / rows.total_weight

    def _as_given(self, codes: Floats) -> Values:
        """With the values of categorical columns in place of their codes."""
        rows = codes.astype(object) if self._categories.values else codes
        for column, values in self._categories.values.items():
            rows[:, column] = [values[int(code)] for code in codes[:, column]]
        return rows
