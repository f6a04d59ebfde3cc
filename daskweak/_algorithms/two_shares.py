"""Whether two samples differ by more than chance in the share of rows that meet a condition."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtri, rel_entr

from daskweak._types import Float64s


def deviance(
    first: ArrayLike, n_first: ArrayLike, second: ArrayLike, n_second: ArrayLike
) -> Float64s:
    """The G statistic of two shares, from samples of these sizes. By chance it is about χ²(1)."""
    p, q = np.clip(first, 0, 1), np.clip(second, 0, 1)
    n, m = np.asarray(n_first), np.asarray(n_second)
    pooled = np.clip((n * p + m * q) / np.maximum(n + m, 1), 1e-12, 1 - 1e-12)
    gaps = [rel_entr(share, pooled) + rel_entr(1 - share, 1 - pooled) for share in (p, q)]
    return np.asarray(2 * (n * gaps[0] + m * gaps[1]))


def beyond_chance(risk: float, n_tries: float) -> float:
    """The deviance that chance exceeds in any of so many tries with at most this probability."""
    return float(chdtri(1, risk / max(n_tries, 1)))
