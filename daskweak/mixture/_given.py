"""Checks of the start that a user gives."""

from typing import Any

import numpy as np

from daskweak._algorithms.mixtures.covariances import CovarianceType
from daskweak._algorithms.mixtures.starts import Given
from daskweak._base.parameters import checked_array
from daskweak._types import Float64s

# Wide enough for values that were computed in float32.
_SUM_TOLERANCE = 1e-6
_SYMMETRY_TOLERANCE = 1e-4


def checked_start(
    weights: Any, means: Any, precisions: Any, kind: CovarianceType, k: int, d: int
) -> Given:
    return Given(
        None if weights is None else _checked_weights(weights, k),
        None if means is None else checked_array("means_init", means, (k, d)),
        None if precisions is None else _checked_covariances(precisions, kind, k, d),
    )


def _checked_weights(value: Any, k: int) -> Float64s:
    weights = checked_array("weights_init", value, (k,))
    if weights.min() < 0 or abs(weights.sum() - 1) > _SUM_TOLERANCE:
        raise ValueError(
            f"The parameter 'weights_init' has the least value {weights.min():g} and the sum "
            f"{weights.sum():g}. Give weights of at least 0 that sum to 1."
        )
    return weights


def _checked_covariances(value: Any, kind: CovarianceType, k: int, d: int) -> Float64s:
    precisions = checked_array("precisions_init", value, kind.shape(k, d))
    factors = kind.factors(precisions)
    for j, (matrix, factor) in enumerate(
        zip(*map(kind.stacked, (precisions, factors)), strict=True)
    ):
        if np.isnan(factor).any() or not (kind.diagonal or _is_symmetric(matrix)):
            wanted = "positive" if kind.diagonal else "symmetric and positive definite"
            raise ValueError(
                f"The parameter 'precisions_init' is not {wanted} for component {j}. "
                "Give the inverses of valid covariances."
            )
    return kind.inverses(factors)


def _is_symmetric(matrix: Float64s) -> bool:
    scales = np.sqrt(np.diag(matrix))
    return bool(np.all(np.abs(matrix - matrix.T) <= _SYMMETRY_TOLERANCE * np.outer(scales, scales)))
