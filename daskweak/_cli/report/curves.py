"""The curves of a fit: the score of each number of clusters, and the way to convergence."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from daskweak._cli.report.drawing import Axis, dots, line
from daskweak._cli.summaries import Summary
from daskweak.plot._curves import log_floor, meaning_of_history, outcome_of

_MOST_MARKS = 40


@dataclass(frozen=True, slots=True)
class Curve:
    verdict: str
    x: Axis
    y: Axis
    path: str
    marks: str
    ring: str


def k_curve_of(summary: Summary) -> Curve | None:
    if not (curve := summary.get("k_curve")):
        return None
    best = curve["best"]
    verdict = f"the fit chose {best}; the curve is of trials on a sample"
    titles = "number of clusters", curve["criterion"]
    return _curve(verdict, titles, curve["ks"], curve["scores"], best)


def convergence_of(summary: Summary, model: BaseEstimator) -> Curve | None:
    history = summary.get("history", [])
    if len(history) < 2:
        return None
    titles = "iteration", meaning_of_history(model)
    return _curve(outcome_of(model), titles, range(1, len(history) + 1), history, None)


def _curve(
    verdict: str, titles: tuple[str, str], steps: Any, scores: Any, best: int | None
) -> Curve | None:
    points = np.array([steps, scores], np.float64)
    steps, scores = points[:, np.isfinite(points[1])]
    if len(steps) == 0:
        return None
    x, least = Axis.linear(titles[0], steps, whole=True), log_floor(scores)
    y = (
        Axis.linear(titles[1], scores)
        if least is None
        else Axis.logarithmic(titles[1], scores, least)
    )
    marks = dots(x.places, y.places) if len(steps) <= _MOST_MARKS else ""
    ring = dots(x.places[steps == best], y.places[steps == best])
    return Curve(verdict, x, y, line(x.places, y.places), marks, ring)
