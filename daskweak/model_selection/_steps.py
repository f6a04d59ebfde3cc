"""How marked a step each k makes in a curve. From 1 up it is clear; NaN where it can't be told."""

import numpy as np

from daskweak._types import Float64s, Ints

# Shapes without clusters, such as a cube cut into its eight corners, reach about 3.
_CLEAR_BEND = 3.0
# Slopes below this are level, and a cost below this share of the greatest is 0.
_LEVEL, _VANISHED = 0.01, 1e-14
_CLEAR_DROP = 3.0
# The least fall in BIC that counts as strong evidence (Kass and Raftery, 1995).
_CLEAR_EVIDENCE = 6.0


def of_cost(ks: Ints, costs: Float64s) -> Float64s:
    """How much steeper a cost falls to k than from k to anywhere later.

    Without clusters a cost falls as a power of k, which is a straight line in logarithms. A fit
    that misses its optimum makes a false step, so each cost is first cut to the least so far.
    """
    least = np.minimum.accumulate(costs)
    x, y = np.log(ks), np.log(np.maximum(least, _VANISHED * least[0] or 1))
    steps = np.full(len(ks), np.nan)
    for i in range(1, len(ks) - 1):
        before = (y[i - 1] - y[i]) / (x[i] - x[i - 1])
        after = np.max((y[i] - y[i + 1 :]) / (x[i + 1 :] - x[i]))
        steps[i] = before / (after + _LEVEL) / _CLEAR_BEND
    return steps


def of_quality(ks: Ints, qualities: Float64s) -> Float64s:
    """How far a quality drops after k for good, in multiples of its usual change."""
    later = np.maximum.accumulate(qualities[::-1])[::-1][1:]
    usual = np.median(np.abs(np.diff(qualities)))
    drops = np.maximum(qualities[:-1] - later, 0)
    return np.append(drops / (usual or 1) / _CLEAR_DROP, np.nan)


def of_criterion(ks: Ints, criteria: Float64s) -> Float64s:
    """By how much a criterion is below that of every smaller k, if no larger k is clearly below."""
    steps = np.full(len(ks), np.nan)
    for i in range(1, len(ks) - 1):
        gain = criteria[:i].min() - criteria[i]
        is_beaten = criteria[i + 1 :].min() <= criteria[i] - _CLEAR_EVIDENCE
        steps[i] = 0 if is_beaten else max(gain, 0) / _CLEAR_EVIDENCE
    return steps
