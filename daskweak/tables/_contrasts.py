"""The conditions on one column that a cluster's rows meet more, or less, than the others do.

Being a category, being empty and lying in a range are all conditions, so the difference between
the two shares (Youden's J) is one scale of strength for every kind of column.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from daskweak._algorithms.two_shares import beyond_chance, deviance
from daskweak._types import Bools, Float64s, Ints
from daskweak.tables import _wording
from daskweak.tables._survey import Column
from daskweak.tables._wording import percent

# The chance that a table's description lists any column by accident.
_RISK = 0.02
_LEAST_STRENGTH = 0.1
_BINS, _MOST_CATEGORIES = 256, 1000
# Neighbouring cuts are nearly the same try. These many independent ones would do as well by chance.
_CUTS, _RANGES = 30, 500
# A range must be this much stronger than one cut, which is simpler to read.
_RANGE_GAIN = 1.3

Phrase = tuple[Any, Any, Any, str]
"""The category, the values in the cluster and elsewhere, and the description."""


@dataclass(frozen=True)
class Finding:
    cluster: int
    column: str
    strength: float
    phrase: Callable[[], Phrase]  # Put off, as few of a wide table's findings are listed.

    def fields(self) -> list[Any]:
        *values, description = self.phrase()
        return [self.column, *values, min(self.strength, 1.0), f"{self.column} {description}"]


@dataclass(frozen=True)
class _Shares:
    """Of each cluster's rows and of all others, in each bin: (clusters, bins)."""

    inside: Float64s
    outside: Float64s
    n_inside: Float64s
    n_outside: Float64s  # the number of equally weighted rows that would be as informative


class Contrasts:
    """For a sample with these codes of clusters, each of which stands for `sizes` rows in all."""

    def __init__(self, codes: Ints, sizes: Ints, n_columns: int) -> None:
        self._codes, self._k = codes, len(sizes)
        self._sampled = np.maximum(np.bincount(codes, minlength=self._k), 1)
        self._weights = sizes / self._sampled
        # Of two clusters, each is the other's elsewhere.
        self._n_tries = n_columns * (self._k if self._k > 2 else 1)

    def findings(self, column: Column) -> Iterator[Finding]:
        empty = column.empty
        if self._k < 2 or empty.all():
            return
        if column.kind == "category":
            yield from self._categories(column)
            return
        if empty.any() and column.kind != "entry":
            yield from self._levels(column.name, empty.astype(int), [None, "(empty)"])
        yield from self._ranges(column, ~empty)

    def _shares(self, codes: Ints, bins: Ints, n_bins: int) -> _Shares:
        counts = np.bincount(codes * n_bins + bins, minlength=self._k * n_bins).reshape(self._k, -1)
        n, masses = counts.sum(axis=1), counts * self._weights[:, None]
        others, squares = masses.sum(axis=0) - masses, n * self._weights**2
        totals = np.maximum(others.sum(axis=1), 1e-9)
        n_others = np.where(n < n.sum(), totals**2 / np.maximum(squares.sum() - squares, 1e-9), 0)
        return _Shares(counts / np.maximum(n, 1)[:, None], others / totals[:, None], n, n_others)

    def _bar(self, n_conditions: int) -> float:
        return beyond_chance(_RISK, self._n_tries * n_conditions)

    def _categories(self, column: Column) -> Iterator[Finding]:
        counts = column.values.value_counts().sort_index().sort_values(kind="stable")
        levels = counts.index[-_MOST_CATEGORIES:]
        bins = np.where(column.empty, 0, levels.get_indexer(column.values) + 2)
        yield from self._levels(column.name, bins, ["(empty)", None, *levels])

    def _levels(self, name: str, bins: Ints, levels: list[str | None]) -> Iterator[Finding]:
        """Each level that a cluster has more of; one that it lacks only if that says more."""
        s = self._shares(self._codes, bins, len(levels))
        evidence = deviance(s.inside, s.n_inside[:, None], s.outside, s.n_outside[:, None])
        gaps = s.inside - s.outside
        is_found = (evidence > self._bar(len(levels))) & (np.abs(gaps) >= _LEAST_STRENGTH)
        gaps = gaps * is_found * [level is not None for level in levels]
        is_telling = (gaps == gaps.min(axis=1)[:, None]) & (
            -gaps > _RANGE_GAIN * gaps.max(axis=1).clip(0)[:, None]
        )
        for cluster, i in np.argwhere((gaps > 0) | is_telling):
            level, is_plain = levels[i], levels[i] in ("True", "False")
            words = "empty" if level == "(empty)" else level if is_plain else repr(level)
            shares = s.inside[cluster, i], s.outside[cluster, i]
            yield Finding(
                cluster, name, abs(gaps[cluster, i]), partial(_met, level, words, *shares)
            )

    def _ranges(self, column: Column, filled: Bools) -> Iterator[Finding]:
        values, codes = column.values[filled], self._codes[filled]
        ordered = np.sort(values)
        tops = np.unique(ordered[np.linspace(0, len(ordered) - 1, _BINS).astype(int)])
        if len(tops) < 2:
            return
        s = self._shares(codes, np.searchsorted(tops, values), len(tops))
        inside, outside, each = (
            s.inside.cumsum(axis=1),
            s.outside.cumsum(axis=1),
            np.arange(self._k),
        )
        gaps = inside - outside
        cut = np.abs(gaps).argmax(axis=1)
        start, stop = np.sort([gaps.argmin(axis=1), gaps.argmax(axis=1)], axis=0)
        below = inside[each, cut], outside[each, cut]
        within = [shares[each, stop] - shares[each, start] for shares in (inside, outside)]

        def strengths(first: Float64s, second: Float64s, n_tries: int) -> Float64s:
            is_found = deviance(first, s.n_inside, second, s.n_outside) > self._bar(n_tries)
            # An empty cell meets no condition, so a column says little of a cluster that lacks it.
            return np.asarray(np.abs(first - second) * is_found * s.n_inside / self._sampled)

        by_cut, by_range = strengths(*below, _CUTS), strengths(within[0], within[1], _RANGES)
        for c in np.flatnonzero(np.maximum(by_cut, by_range) >= _LEAST_STRENGTH).tolist():
            if by_range[c] > _RANGE_GAIN * by_cut[c]:
                span = ordered[np.searchsorted(ordered, tops[start[c]], "right")], tops[stop[c]]
                phrase = partial(_between, column.kind, span, within[0][c], within[1][c])
                yield Finding(c, column.name, by_range[c], phrase)
            elif by_cut[c] >= _LEAST_STRENGTH:
                phrase = partial(self._one_side, column, c, tops[cut[c]], below[0][c], below[1][c])
                yield Finding(c, column.name, by_cut[c], phrase)

    def _one_side(
        self, column: Column, cluster: int, cut: float, inside: float, outside: float
    ) -> Phrase:
        """By the medians, unless they hide the difference, as where most values are 0."""
        kind, filled, is_member = column.kind, ~column.empty, self._codes == cluster
        own, others = (
            _median(column.values[rows], self._weights[self._codes[rows]])
            for rows in (filled & is_member, filled & ~is_member)
        )
        is_high = inside < outside
        if own == others or (own > others) != is_high:
            words = f"{_wording.sides(kind)[1]} {_wording.values(kind, cut)[0]}"
            return _met(words, words, 1 - inside, 1 - outside)
        adjective = _ADJECTIVES.get(kind, ("low", "high"))[int(is_high)]
        first, second = _wording.values(kind, own, others)
        description = f"is {adjective}: {first}, against {second} elsewhere"
        return None, _typed(own, kind), _typed(others, kind), description


_ADJECTIVES = {"date": ("early", "late"), "duration": ("short", "long")}


def _median(values: Float64s, weights: Float64s) -> float:
    """With equal weights it is NumPy's: midway between the middle two."""
    lower, upper = (
        sign * np.quantile(sign * values, 0.5, weights=weights, method="inverted_cdf")
        for sign in (1, -1)
    )
    return (float(lower) + float(upper)) / 2


def _typed(value: float, kind: str) -> Any:
    if kind == "date":
        return pd.Timestamp(int(value), unit="us")
    return pd.Timedelta(int(value), unit="us") if kind == "duration" else value


def _met(category: Any, words: Any, inside: float, outside: float) -> Phrase:
    inside, outside = (float(np.clip(round(share, 12), 0, 1)) for share in (inside, outside))
    description = f"is {words} for {percent(inside)}, against {percent(outside)} elsewhere"
    return category, inside, outside, description


def _between(kind: str, span: tuple[float, float], inside: float, outside: float) -> Phrase:
    low, high = _wording.values(kind, *span)
    words = low if low == high else f"between {low} and {high}"
    return _met(words, words, inside, outside)
