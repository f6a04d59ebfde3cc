"""The geometry of charts. Places are in percent of the frame, so a chart fits any screen."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, floor, log10
from typing import Any

import numpy as np

from daskweak._types import Float64s, Values

_MOST_TICKS = 6
_MARGIN = 0.04


@dataclass(frozen=True, slots=True)
class Axis:
    title: str
    places: Float64s
    """Those of the values that it was made for, from its low end."""
    ticks: list[tuple[float, str]]

    @staticmethod
    def linear(title: str, values: Float64s, *, whole: bool = False) -> Axis:
        """With ticks at round numbers, or only at `whole` ones."""
        low, high = float(values.min()), float(values.max())
        # Values that differ only by rounding are drawn as equal.
        margin = max(_MARGIN * (high - low), 1e-9 * abs(high)) or 1
        low, high = low - margin, high + margin
        step = _round_step(max((high - low) / _MOST_TICKS, whole))
        ticks = step * np.arange(ceil(low / step), floor(high / step) + 1, dtype=np.float64)
        return Axis._between(low, high, title, values, ticks, _texts(ticks, step))

    @staticmethod
    def logarithmic(title: str, values: Float64s, least: float) -> Axis:
        """From the power of ten `least`. Any zeros lie one tick below that."""
        first, last = round(log10(least)), ceil(log10(values.max()))
        step = ceil((last - first + 1) / _MOST_TICKS)
        ticks = np.arange(first - step * (0 in values), last + step, step, dtype=np.float64)
        texts = ["0" if power < first else f"{10.0**power:g}" for power in ticks]
        powers = np.log10(values, out=np.full(len(values), ticks[0]), where=values > 0)
        margin = _MARGIN * np.ptp(ticks)
        return Axis._between(ticks[0] - margin, ticks[-1] + margin, title, powers, ticks, texts)

    @staticmethod
    def _between(
        low: float, high: float, title: str, values: Float64s, ticks: Float64s, texts: list[str]
    ) -> Axis:
        places, marks = (
            np.interp(each, [low, high], [0, 100]).round(1) for each in (values, ticks)
        )
        return Axis(title, places, list(zip(marks.tolist(), texts, strict=True)))


def _round_step(least: float) -> float:
    power = 10.0 ** floor(log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _texts(ticks: Float64s, step: float) -> list[str]:
    """As few digits as tell the ticks apart."""
    power = floor(log10(step))
    if -7 < power < 6:
        return [f"{tick:,.{max(-power, 0)}f}" for tick in ticks]
    digits = floor(log10(np.abs(ticks).max(initial=step))) - power + 1
    return [f"{tick:.{digits}g}" for tick in ticks]


def line(x: Float64s, y: Float64s) -> str:
    """An SVG path through the places."""
    return "M" + "L".join(_pairs(x, y))


def dots(x: Float64s, y: Float64s) -> str:
    """An SVG path of strokes so short that their round ends make dots."""
    return "".join(f"M{pair}h.01" for pair in _pairs(x, y))


def dots_by_kind(x: Float64s, y: Float64s, kinds: Values) -> list[tuple[Any, str]]:
    """A path for each kind, in ascending order."""
    return [(kind, dots(x[kinds == kind], y[kinds == kind])) for kind in np.unique(kinds).tolist()]


def _pairs(x: Float64s, y: Float64s) -> list[str]:
    return [f"{a:.1f} {100 - b:.1f}" for a, b in zip(x.tolist(), y.tolist(), strict=True)]
