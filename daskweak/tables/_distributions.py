"""The filled cells of a column in a few numbers, and how other cells differ from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from daskweak._algorithms.two_shares import beyond_chance, deviance
from daskweak._data.records import stored
from daskweak._types import Float32s, Float64s
from daskweak.tables import _kinds, _wording
from daskweak.tables._wording import number, percent

# The chance of any false alarm in a table.
_RISK = 0.001
# Cohen's h: from 50% to 62%, from 1% to 5%, or a Gaussian moved by a third of its deviation.
_LEAST_EFFECT = 0.25
_QUANTILES = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
# A value that this share of the rows has, such as 0, would hide a change in the others.
_USUAL = 0.3
# What a trip through float32 or text may change.
_ROUNDING = 1e-6
# Dates move on. They have shifted once they lie this far, or their own span, outside their range.
_YEAR = 366 * 86_400e6
_MOST_CATEGORIES, _MOST_PARTS = 50, 32


@dataclass(frozen=True)
class Judge:
    """Shares the risk of a false alarm among so many columns."""

    n_columns: float

    def strongest(self, before: Any, n_before: int, now: Any, n_now: int) -> int | None:
        """Which of these shares has changed most, if any has."""
        effects = np.abs(2 * np.arcsin(np.sqrt(before)) - 2 * np.arcsin(np.sqrt(now)))
        bar = beyond_chance(_RISK, self.n_columns * len(effects))
        changed = (deviance(before, n_before, now, n_now) > bar) & (effects >= _LEAST_EFFECT)
        return int(np.argmax(np.abs(np.subtract(before, now)) * changed)) if changed.any() else None


@stored("measurements-profile")
@dataclass(frozen=True)
class Measurements:
    kind: str
    usual: float | None
    usual_share: float
    n_all: int
    # The rest describes the other values.
    n: int
    quartiles: list[float]
    edges: list[float]
    below: list[float]

    @staticmethod
    def of(values: Float64s, kind: str) -> Measurements:
        levels, counts = np.unique(values, return_counts=True)
        share = float(counts.max() / len(values))
        has_usual = share >= _USUAL and counts.max() > 1 and len(levels) > 1 and kind != "date"
        usual = float(levels[counts.argmax()]) if has_usual else None
        others = np.sort(values[~_is(values, usual)])
        if not len(others):
            usual, others = None, np.sort(values)
        edges = _edges(others, kind)
        below = np.searchsorted(others, edges) / len(others)
        return Measurements(
            kind,
            usual,
            float(_is(values, usual).mean()),
            len(values),
            len(others),
            _quartiles(others),
            edges.tolist(),
            below.tolist(),
        )

    def changes(self, values: Float64s, name: str, judge: Judge) -> list[str]:
        is_usual, changes = _is(values, self.usual), []
        others, share = np.sort(values[~is_usual]), is_usual.mean()
        if len(others):
            below = np.searchsorted(others, self.edges) / len(others)
            if (edge := judge.strongest(self.below, self.n, below, len(others))) is not None:
                changes.append(self._movement(_quartiles(others), edge, below[edge]))
        if self.usual is None:
            return changes
        [usual] = _wording.values(self.kind, self.usual)
        changes = [f"apart from {usual}, {change}" for change in changes]
        if judge.strongest([self.usual_share], self.n_all, [share], len(values)) is not None:
            changes.append(f"{usual} in {_then_and_now(self.usual_share, share)}")
        return changes

    def _movement(self, quartiles: list[float], edge: int, below: float) -> str:
        (low, median, high), (new_low, new_median, new_high) = self.quartiles, quartiles
        if low * high < 0 and new_low * new_high < 0:
            factor = _factor(high - low, new_high - new_low, "wider", "narrower")
            if factor:
                a, b, c, d = _wording.values(self.kind, low, high, new_low, new_high)
                return f"middle half from {a} to {b} at the fit, from {c} to {d} now{factor}"
        if abs(new_median - median) > (high - low) / 5:
            before, now = _wording.values(self.kind, median, new_median)
            factor = "" if self.kind == "date" else _factor(median, new_median, "larger", "smaller")
            return f"median {before} at the fit, {now} now{factor}"
        [place] = _wording.values(self.kind, self.edges[edge])
        lower, upper = _wording.sides(self.kind)
        if self.below[edge] < 0.5:
            return f"{lower} {place} in {_then_and_now(self.below[edge], below)}"
        return f"{upper} {place} in {_then_and_now(1 - self.below[edge], 1 - below)}"


def _is(values: Float64s, usual: float | None) -> Any:
    if usual is None:
        return np.zeros(len(values), bool)
    return np.abs(values - usual) <= _ROUNDING * abs(usual)


def _quartiles(ordered: Float64s) -> list[float]:
    return list(np.quantile(ordered, [0.25, 0.5, 0.75]).tolist())


def _edges(ordered: Float64s, kind: str) -> Float64s:
    """Places between values, so that rounding moves no crowd of equal ones across."""
    low, high = np.quantile(ordered, [_QUANTILES[0], _QUANTILES[-1]], method="nearest")
    if kind == "date":
        slack = max(_YEAR, high - low)
        return np.array([low - slack, high + slack])
    levels = np.unique(ordered)
    margins = _ROUNDING * np.abs(levels[[0, -1]]) + np.finfo(np.float32).tiny
    between = np.r_[levels[0] - margins[0], (levels[1:] + levels[:-1]) / 2, levels[-1] + margins[1]]
    places = np.searchsorted(levels, np.quantile(ordered, _QUANTILES, method="nearest"))
    is_tied = np.diff(np.searchsorted(ordered, between))[places] > 1
    return np.asarray(between[np.union1d(places, places[is_tied] + 1)])


def _factor(before: float, now: float, more: str, less: str) -> str:
    if before * now <= 0 or (factor := max(now / before, before / now)) < 2:
        return ""
    # Sampling blurs a change of unit, which is mostly by a power of ten.
    power = 10.0 ** round(np.log10(factor))
    factor = power if 0.8 < factor / power < 1.25 else float(f"{factor:.2g}")
    return f"; about {number(factor)} times {more if abs(now) > abs(before) else less}"


def _then_and_now(before: float, now: float) -> str:
    return f"{percent(before)} of rows at the fit, {percent(now)} now"


@stored("categories-profile")
@dataclass(frozen=True)
class Categories:
    n: int
    common: list[str]
    shares: list[float]  # of those, then of all others
    seen: list[str] | None  # all of them, unless they are too many

    @staticmethod
    def of(text: pd.Series, seen: list[str] | None) -> Categories:
        counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        # Those that are common in a sample by chance would seem to dwindle in the next.
        least = 1 if len(counts) <= _MOST_CATEGORIES else max(0.005 * len(text), 10)
        common = counts[counts >= least].index[:_MOST_CATEGORIES].tolist()
        return Categories(len(text), common, _shares(text, common).tolist(), seen)

    def changes(self, text: pd.Series, name: str, judge: Judge) -> list[str]:
        before, now = np.array(self.shares), _shares(text, self.common)
        # A category that a few rows happened to lack says little of how many are new.
        watched = slice(None) if self.n >= 10 * len(self.common) else slice(-1)
        found = judge.strongest(before[watched], self.n, now[watched], len(text))
        if found is not None:
            which = [*map(repr, self.common), "rare or new categories"][found]
            return [f"{which} in {_then_and_now(before[found], now[found])}"]
        # Many small changes: those that grew are one of all the sets that might have.
        grown, any_set = now > before, Judge(judge.n_columns * 2.0 ** len(before))
        totals = min(before[grown].sum(), 1), min(now[grown].sum(), 1)
        if any_set.strongest(totals[:1], self.n, totals[1:], len(text)) is None:
            return []
        which = [*map(repr, self.common), "rare or new ones"][np.argmax(now - before)]
        return [f"{which} and {grown.sum() - 1} other categories in {_then_and_now(*totals)}"]


def _shares(text: pd.Series, common: list[str]) -> Float64s:
    places = _kinds.positions(text, common) % (len(common) + 1)
    return np.asarray(np.bincount(places, minlength=len(common) + 1) / max(len(text), 1))


@stored("vectors-profile")
@dataclass(frozen=True)
class VectorParts:
    """The vectors' lengths, and some of their entries."""

    width: int
    parts: dict[str, Measurements]

    @staticmethod
    def of(vectors: Float32s) -> VectorParts:
        parts = _parts(vectors) if len(vectors) else {}
        return VectorParts(
            vectors.shape[1], {part: Measurements.of(v, "number") for part, v in parts.items()}
        )

    def changes(self, vectors: Float32s, name: str, judge: Judge) -> list[str]:
        now = _parts(_kinds.of_width(vectors, self.width, name))
        judge = Judge(judge.n_columns * len(self.parts))
        for part, before in self.parts.items():
            if changes := before.changes(now[part], name, judge):
                return [f"{part}, {changes[0]}"]
        return []


def _parts(vectors: Float32s) -> dict[str, Float64s]:
    vectors, width = np.nan_to_num(vectors), vectors.shape[1]
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    entries = range(0, width, -(-width // _MOST_PARTS))
    # Rounded, as the lengths of unit vectors differ only by noise.
    fractions, exponents = np.frexp(lengths)
    return {"in length": np.ldexp(np.round(fractions * 256) / 256, exponents)} | {
        f"in entry {i}": vectors[:, i].astype(np.float64) for i in entries
    }
