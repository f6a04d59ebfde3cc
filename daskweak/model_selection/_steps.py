"""How marked a step each k makes in a curve. From 1 up it is clear; NaN where it can't be told."""

import numpy as np

from daskweak._types import Float64s, Ints

# By chance or by their corners, shapes without clusters reach about 2.
_CLEAR_BEND = 3.0
# Slopes below these are level, and a cost below that share of the greatest is 0.
_LEVEL, _LEVEL_VOLUME, _VANISHED = 0.01, 0.2, 1e-14
# KRAB's F is a logarithm of ratios, which chance gaps in one cluster leave below 2.
_CLEAR_DROP, _LEAST_QUALITY = 0.2, 2.0
_CLEAR_FALL = 0.12
# The least fall in BIC that counts as strong evidence (Kass and Raftery, 1995).
_CLEAR_EVIDENCE = 6.0


def of_cost(ks: Ints, costs: Float64s, level: float = _LEVEL) -> Float64s:
    """How much steeper a cost falls to k than from k to anywhere later.

    Without clusters a cost falls as a power of k, which is a straight line in logarithms. A fit
    that misses its optimum makes a false step, so each cost is first cut to the least so far, and a
    rise after k counts against k as a fall would.
    """
    least = np.minimum.accumulate(costs)
    x, (y, raw) = np.log(ks), np.log(np.maximum([least, costs], _VANISHED * least[0] or 1))
    steps = np.full(len(ks), np.nan)
    for i in range(1, len(ks) - 1):
        before = (y[i - 1] - y[i]) / (x[i] - x[i - 1])
        after = np.max((y[i] - y[i + 1 :]) / (x[i + 1 :] - x[i]))
        after = max(after, (raw[i + 1] - raw[i]) / (x[i + 1] - x[i]))
        steps[i] = before / (after + level) / _CLEAR_BEND
    return steps


def of_volume(ks: Ints, volumes: Float64s) -> Float64s:
    """As `of_cost`. Boxes shed the empty corners of any cluster in fits and starts."""
    return of_cost(ks, volumes, _LEVEL_VOLUME)


def of_quality(ks: Ints, qualities: Float64s) -> Float64s:
    """How far KRAB's F drops after k for good, for each further cluster."""
    later = np.maximum.accumulate(qualities[::-1])[::-1][1:]
    drops = np.maximum(qualities[:-1] - later, 0) / np.diff(ks)
    return np.append(drops / _CLEAR_DROP * (qualities[:-1] >= _LEAST_QUALITY), np.nan)


def of_similarity(ks: Ints, similarities: Float64s) -> Float64s:
    """How steeply a mean similarity falls away from its greatest value, over the next two numbers.

    Beyond the true k each further cluster halves a real one, which costs a share of about 1 / k.
    """
    steps, top = np.append(np.zeros(len(ks) - 1), np.nan), int(np.argmax(similarities))
    if top < len(ks) - 1 and similarities[top] > 0:
        falls = -np.diff(similarities[top : top + 3]) / np.diff(np.log(ks[top : top + 3]))
        steps[top] = max(falls.min(), 0) / similarities[top] / _CLEAR_FALL
    return steps


def of_criterion(ks: Ints, criteria: Float64s) -> Float64s:
    """By how much a criterion is below that of every smaller k, if no larger k is clearly below."""
    steps = np.full(len(ks), np.nan)
    for i in range(1, len(ks) - 1):
        gain = criteria[:i].min() - criteria[i]
        is_beaten = criteria[i + 1 :].min() <= criteria[i] - _CLEAR_EVIDENCE
        steps[i] = 0 if is_beaten else max(gain, 0) / _CLEAR_EVIDENCE
    return steps
