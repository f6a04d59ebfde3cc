"""The losses of linear classifiers, on a tile of scores with the rows along the last axis.

Each turns scores (k, n) into the first and second derivatives of the weighted loss, in loops that
vectorise across rows. With k = 1 the labels are 0 and 1, and the score is that of class 1.
"""

import numpy as np

from daskweak._kernels.compile import kernel, summing_kernel
from daskweak._kernels.vectors import exp, lanes, load, store
from daskweak._types import Float64s, Ints

LOG, SQUARED_HINGE, FORWARD, BACKWARD = range(4)
"""Losses go by number, as numba can't cache a kernel that takes a function."""

# Highest power first; it reaches float64's precision on the reduced range below.
_ATANH_SERIES = tuple(1 / power for power in range(21, 0, -2))
_LN2, _SQRT2 = float(np.log(2)), float(np.sqrt(2))
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023


@kernel
def _exponentiate(values: Float64s) -> None:
    """exp of values ≤ 0, in place."""
    whole = len(values) - len(values) % lanes(values)
    for i in range(0, whole, lanes(values)):
        store(values, i, exp(load(values, i)))
    for i in range(whole, len(values)):
        values[i] = np.exp(values[i])


@kernel
def _log_one_plus(values: Float64s) -> None:
    """ln(1 + t) of values ≥ 0, in place, as e·ln 2 + 2·atanh z with the nearest power 2ᵉ.

    The C library's logarithm would stop the loop from vectorising.
    """
    for i in range(len(values)):
        t = values[i]
        bits = np.float64((1 + t) * _SQRT2).view(np.int64)
        exponent = (bits >> _MANTISSA_BITS) - _EXPONENT_BIAS
        power = np.int64((exponent + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64)
        z, series = (t - (power - 1)) / (t + (power + 1)), 0.0
        for term in _ATANH_SERIES:
            series = series * (z * z) + term
        values[i] = np.int32(exponent) * _LN2 + 2 * z * series


@summing_kernel
def _logistic(
    scores: Float64s, y: Ints, weights: Float64s, slopes: Float64s, curvatures: Float64s
) -> float:
    n = len(y)
    odds, total = np.empty(n), 0.0
    for i in range(n):
        odds[i] = -abs(scores[0, i])
    _exponentiate(odds)
    for i in range(n):
        sign = 2.0 * y[i] - 1
        margin, likelier = sign * scores[0, i], 1 / (1 + odds[i])
        slopes[0, i] = -sign * weights[i] * likelier * (odds[i] if margin > 0 else 1.0)
        curvatures[0, i] = weights[i] * odds[i] * likelier * likelier
        total += weights[i] * max(-margin, 0.0)
    _log_one_plus(odds)
    for i in range(n):
        total += weights[i] * odds[i]
    return total


@summing_kernel
def _softmax(
    scores: Float64s, y: Ints, weights: Float64s, slopes: Float64s, curvatures: Float64s
) -> float:
    k, n = scores.shape
    top, sums, total = scores[0].copy(), np.zeros(n), 0.0
    for c in range(1, k):
        for i in range(n):
            top[i] = max(top[i], scores[c, i])
    for c in range(k):
        for i in range(n):
            slopes[c, i] = scores[c, i] - top[i]
    for i in range(n):
        total -= weights[i] * slopes[y[i], i]
    _exponentiate(slopes.reshape(-1))
    for c in range(k):
        for i in range(n):
            sums[i] += slopes[c, i]
    shares = 1 / sums
    for c in range(k):
        for i in range(n):
            p = slopes[c, i] * shares[i]
            slopes[c, i] = weights[i] * (p - (y[i] == c))
            curvatures[c, i] = weights[i] * p * max(1 - p, 0.0)
    sums -= 1
    _log_one_plus(sums)
    for i in range(n):
        total += weights[i] * sums[i]
    return total


@summing_kernel
def _squared_hinge(
    scores: Float64s,
    y: Ints,
    weights: Float64s,
    slopes: Float64s,
    curvatures: Float64s,
    totals: Float64s,
) -> None:
    k, n = scores.shape
    for c in range(k):
        own, total = c if k > 1 else 1, 0.0
        for i in range(n):
            sign = 1.0 if y[i] == own else -1.0
            slack = max(1 - sign * scores[c, i], 0.0)
            total += weights[i] * slack * slack
            slopes[c, i] = -2 * sign * weights[i] * slack
            curvatures[c, i] = 2 * weights[i] * (slack > 0)
        totals[c] += total


@kernel
def _log_loss(
    scores: Float64s, y: Ints, weights: Float64s, slopes: Float64s, curvatures: Float64s
) -> float:
    if len(scores) == 1:
        return _logistic(scores, y, weights, slopes, curvatures)
    return _softmax(scores, y, weights, slopes, curvatures)


@summing_kernel
def _correct_forward(
    logs: Float64s, scores: Float64s, y: Ints, weights: Float64s, slopes: Float64s
) -> float:
    """Turn the log loss into −ln Σ q[a] T[a, y], given `logs` = ln T. Returns what that adds.

    By Bayes' rule, the two differ by ln T[y, y] and the log loss of the scores plus ln T[:, y].
    """
    k, n = scores.shape
    shifted, own_slopes, total = np.empty((k, n)), np.empty((k, n)), 0.0
    for c in range(k):
        line = logs[c] if k > 1 else logs[1] - logs[0]
        for i in range(n):
            shifted[c, i] = scores[c, i] + line[np.uint32(y[i])]
    for i in range(n):
        total += weights[i] * logs[y[i], y[i]]
    total += _log_loss(shifted, y, weights, own_slopes, np.empty((k, n)))
    for c in range(k):
        for i in range(n):
            slopes[c, i] -= own_slopes[c, i]
    return -total


@summing_kernel
def _correct_backward(
    tilts: Float64s, scores: Float64s, y: Ints, weights: Float64s, slopes: Float64s
) -> float:
    """Turn the log loss into (T⁻¹ losses)[y], given `tilts` = (I − T⁻¹)ᵀ. Returns what that adds.

    The rows of T⁻¹ sum to 1, so the two differ by a linear function of the scores.
    """
    k, n = scores.shape
    total = 0.0
    for c in range(k):
        line = tilts[c if k > 1 else 1]
        for i in range(n):
            slope = weights[i] * line[np.uint32(y[i])]
            slopes[c, i] += slope
            total += slope * scores[c, i]
    return total


@kernel
def differentiate(
    loss: int,
    table: Float64s,
    scores: Float64s,
    y: Ints,
    weights: Float64s,
    slopes: Float64s,
    curvatures: Float64s,
    totals: Float64s,
) -> None:
    """Fill `slopes` and `curvatures` (k, n), and add each score's loss to `totals` (k,).

    The softmax has one loss for all its scores, which goes to the first. Only the corrections for
    noisy labels read `table`. They keep the log loss's curvatures, which for FORWARD are too high.
    """
    if loss == SQUARED_HINGE:
        _squared_hinge(scores, y, weights, slopes, curvatures, totals)
        return
    totals[0] += _log_loss(scores, y, weights, slopes, curvatures)
    if loss == FORWARD:
        totals[0] += _correct_forward(table, scores, y, weights, slopes)
    elif loss == BACKWARD:
        totals[0] += _correct_backward(table, scores, y, weights, slopes)
