"""A rising map that gives a column of numbers a spread of 1, without its skew or its wild values.

Ranks would do that too, but they close the gaps between clusters. So a column is bent only by a
logarithm, and only where it then looks more like a few bumps of equal width, as k-means sees data.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from daskweak._data.records import stored
from daskweak._types import Float64s

# A column's bulk is its middle 90%. Values are cut off this many bulks beyond it: for a Gaussian,
# at 3.3 deviations.
_BULK, _REACH = (0.05, 0.95), 0.5
# A bulk never spans more than this, however few rows lie at one of its ends.
_WIDEST = 4.0
# Where a logarithm starts to bend, in bulks from its origin.
_KNEES = (1 / 3, 1 / 10, 1 / 30, 1 / 100, 1 / 1000, 1 / 10_000)
# What a bend must gain in log-likelihood: for each row, and in all.
_LEAST_GAIN, _LEAST_EVIDENCE = 0.1, 8.0
_JUDGED, _MOST_BUMPS, _STEPS = 256, 6, 8
_LEAST_LEVELS, _LEAST_OTHERS = 12, 3


@stored("taming")
@dataclass(frozen=True)
class Taming:
    """t = x − origin, or ±log(1 + |t| / knee) with a knee; then cut off, centred and scaled."""

    origin: float
    knee: float | None
    low: float = -np.inf
    high: float = np.inf
    center: float = 0.0
    factor: float = 1.0

    def __call__(self, values: Float64s) -> Float64s:
        bent = values - self.origin
        if self.knee is not None:
            bent = np.copysign(np.log1p(np.abs(bent) / self.knee), bent)
        return np.asarray((np.clip(bent, self.low, self.high) - self.center) * self.factor)

    @staticmethod
    def fit(values: Float64s, flag_step: float) -> Taming:
        """For finite values, not all equal. Those that only say yes or no are `flag_step` apart."""
        values = np.sort(values)
        bend = _best_bend(values)
        bent = bend(values)
        low, high = _bulk(bent)
        is_flag = low == high or len(np.unique(bent)) == 2
        if low == high:
            lowest, highest = _bulk(bent[bent != low])
            low, high = min(low, lowest), max(high, highest)
        width = high - low
        low, high = low - _REACH * width, high + _REACH * width
        tame = np.clip(bent, low, high)
        scale = width / flag_step if is_flag else width * max((tame / width).std(), 1 / _WIDEST)
        return replace(bend, low=low, high=high, center=float(tame.mean()), factor=float(1 / scale))


def placeholder(values: Float64s) -> float | None:
    """A value such as 9999 or -999 that stands for none: it repeats, far from all others."""
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) <= _LEAST_OTHERS:
        return None
    for end, others in ((0, levels[1:]), (-1, levels[:-1])):
        is_far = np.abs(others - levels[end]).min() > np.ptp(others)
        if is_far and counts[end] > 1 and re.fullmatch(r"-?99+\.0", str(levels[end])):
            return float(levels[end])
    return None


def _bulk(ordered: Float64s) -> tuple[float, float]:
    """Of a few rows, the most extreme ones are still outside it."""
    outside = max(int(_BULK[0] * len(ordered)), int(len(ordered) >= 8))
    return float(ordered[outside]), float(ordered[-1 - outside])


def _best_bend(ordered: Float64s) -> Taming:
    straight = Taming(float(ordered[len(ordered) // 2]), None)
    levels, counts = np.unique(ordered, return_counts=True)
    if len(levels) < _LEAST_LEVELS:
        return straight
    # A value that many rows share, such as 0, would reward any bend that magnifies its place.
    spread_out = np.repeat(levels, np.minimum(counts, np.sort(counts)[-2]))
    judged = np.quantile(spread_out, np.linspace(0.01, 0.99, _JUDGED), method="nearest")
    low, high = _bulk(judged)
    bends = [
        Taming(origin, knee)
        for origin in (float(judged[0]), float(judged[-1]), straight.origin)
        for knee in (share * (high - low) for share in _KNEES)
        # A sharper bend would only magnify the steps of rounded values.
        if 2 * knee >= _step_near(origin, levels)
    ]
    if not bends:
        return straight
    costs = _bumps_cost(np.array([bend(judged) for bend in (straight, *bends)]))
    # The change of variables: minus the logarithm of each bend's slope.
    costs[1:] += [np.log(np.abs(judged - b.origin) + b.knee).mean() for b in bends]
    costs[0] -= _LEAST_GAIN + _LEAST_EVIDENCE / len(spread_out)
    return (straight, *bends)[int(np.argmin(costs))]


def _step_near(place: float, levels: Float64s) -> float:
    at = int(np.searchsorted(levels, place))
    return float(np.median(np.diff(levels[max(at - 3, 0) : at + 4])))


def _bumps_cost(rows: Float64s) -> Float64s:
    """For each row of sorted values: minus its mean log-likelihood as bumps of one width."""
    spans = rows[:, -1] - rows[:, 0]
    rows = (rows - rows[:, :1]) / spans[:, None]
    n_rows, n = rows.shape
    # Side by side on one axis, all rows are searched at once.
    offsets = 2.0 * np.arange(n_rows)[:, None]
    line, firsts = (rows + offsets).ravel(), n * np.arange(n_rows)[:, None]
    sums, best = np.append(0, np.cumsum(rows)), np.full(n_rows, np.inf)
    for k in range(1, _MOST_BUMPS + 1):
        centers = np.tile((np.arange(k) + 0.5) / k, (n_rows, 1))
        for _ in range(_STEPS if k > 1 else 1):
            cuts = np.searchsorted(line, (centers[:, 1:] + centers[:, :-1]) / 2 + offsets)
            edges = np.hstack([firsts, cuts, firsts + n])
            sizes = np.diff(edges)
            centers = np.where(sizes > 0, np.diff(sums[edges]) / np.maximum(sizes, 1), centers)
        shares = sizes / n
        variances = (rows**2).mean(axis=1) - (shares * centers**2).sum(axis=1)
        entropies = -(shares * np.log(np.maximum(shares, 1 / n))).sum(axis=1)
        best = np.minimum(best, np.log(np.maximum(variances, 1e-12)) / 2 + entropies)
    return np.asarray(best + np.log(spans))
