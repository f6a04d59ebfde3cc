"""How marked a step each k makes in a curve. From 1 up it is clear; NaN where it can't be told."""

import numpy as np

from daskweak._algorithms.trees.tree import STRAY_SHARE
from daskweak._types import Float64s, Ints

# By chance or by their corners, shapes without clusters reach about 2.
_CLEAR_BEND = 3.0
# Slopes below these are level, and a cost below that share of the greatest is 0.
_LEVEL, _LEVEL_VOLUME, _VANISHED = 0.01, 0.2, 1e-14
# Any cost is 0 at the number of distinct rows. Beyond so many, that is rounding and not clusters.
_FEW_DISTINCT = 8
# A step is held against the curve up to so many times its k.
_HORIZON = 4
# By chance, ln(a height / the next) stays below this times the root of the spread of ln(height).
_CLEAR_LEAP, _LEAST_SPREAD = 0.6, 0.1
# The tails of one cluster shed strays at up to twice that.
_STRAY_LEAP = 2.0
# KRAB's F is a logarithm of ratios, which chance gaps in one cluster leave below 2.
_CLEAR_DROP, _LEAST_QUALITY = 0.2, 2.0
_CLEAR_FALL = 0.12
# The least fall in BIC that counts as strong evidence (Kass and Raftery, 1995).
_CLEAR_EVIDENCE = 6.0


def of_cost(ks: Ints, costs: Float64s, level: float = _LEVEL) -> Float64s:
    """How much steeper a cost falls to k than from k to anywhere up to the horizon.

    Without clusters a cost falls as a power of k, which is a straight line in logarithms. A fit
    that misses its optimum makes a false step, so each cost is first cut to the least so far, and a
    rise after k counts against k as a fall would. As the distinct rows run out any cost plunges,
    so nothing beyond half their number counts.
    """
    least = np.minimum.accumulate(costs)
    x, (y, raw) = np.log(ks), np.log(np.maximum([least, costs], _VANISHED * least[0] or 1))
    n_distinct = np.where(least <= _VANISHED * least[0], ks, np.inf).min()
    reach = np.inf if n_distinct <= _FEW_DISTINCT else n_distinct / 2
    steps = np.full(len(ks), np.nan)
    for i in range(1, len(ks) - 1):
        later = (ks > ks[i]) & (ks <= max(min(_HORIZON * ks[i], reach), ks[i + 1]))
        before = (y[i - 1] - y[i]) / (x[i] - x[i - 1])
        after = np.max((y[i] - y[later]) / (x[later] - x[i]))
        after = max(after, (raw[i + 1] - raw[i]) / (x[i + 1] - x[i]))
        steps[i] = before / (after + level) / _CLEAR_BEND
    return np.where(ks > reach, 0, steps)


def of_heights(merges: Float64s, ks: Ints, heights: Float64s) -> Float64s:
    """How far the merge that would end k clusters is above `heights`, the highest within them.

    Heights follow no smooth law, so their ratio is held against their spread in the whole linkage
    matrix `merges`, which is narrow in many dimensions.
    """
    n_leaves, positive = len(merges) + 1, merges[merges[:, 2] > 0, 2]
    steps = np.full(len(ks), np.nan)
    judged = (ks > 1) & (ks <= n_leaves / 2) & (ks <= len(positive) + 1)
    if not judged.any():
        return steps
    ks, heights = ks[judged], heights[judged]
    ending = merges[n_leaves - ks]
    smaller = np.append(np.ones(n_leaves), merges[:, 3])[ending[:, :2].astype(np.intp)].min(axis=1)
    clear = _CLEAR_LEAP * np.sqrt(max(np.log(positive).std(), _LEAST_SPREAD))
    bars = clear * np.where(smaller < STRAY_SHARE * n_leaves / ks, _STRAY_LEAP, 1)
    leaps = np.log(ending[:, 2] / np.maximum(heights, _VANISHED * ending[:, 2]))
    steps[judged] = np.where((heights > 0) | (ks <= _FEW_DISTINCT), np.maximum(leaps, 0) / bars, 0)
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
