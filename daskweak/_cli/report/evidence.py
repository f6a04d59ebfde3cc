"""The surest positive bags, and the instances that make them so."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from daskweak._cli.report.drawing import dots_by_kind
from daskweak._cli.report.rows import StoredResults
from daskweak._data.bags import Bags
from daskweak._types import Float64s, Ints, Values
from daskweak.plot._instances import best_and_some, scores_for

_MOST_BAGS, _MOST_LISTED, _MOST_DOTS = 6, 4, 1500
_SHADES = 4


@dataclass(frozen=True, slots=True)
class Instance:
    number: int
    """Within its bag, from 0."""
    score: float
    coords: list[Any] | None


@dataclass(frozen=True, slots=True)
class Map:
    """Where the instances of a bag lie."""

    dots: list[tuple[int, str]]
    """Paths by shade: 0 for scores up to 0, and higher numbers for higher ones."""
    dot_size: float


@dataclass(frozen=True, slots=True)
class Evidence:
    id: Any
    label: Any
    size: int
    n_positive: int
    best: list[Instance]
    map: Map | None


def evidence_of(results: StoredResults, model: BaseEstimator, bags: Bags) -> list[Evidence]:
    if "instance_scores" not in results:
        return []
    labels, confidence = dask.compute(results["labels"], results["confidence"])
    chosen, claims = _surest_positives(model, labels, confidence)
    places = _coords_of(bags)
    spans = [slice(*bags.offsets[bag : bag + 2]) for bag in chosen]
    scores, coords = dask.compute(
        [results["instance_scores"][rows] for rows in spans],
        [None if places is None else places[rows] for rows in spans],
    )
    return [
        _evidence(bags.ids.item(bag), *scores_for(model, own, label), where)
        for bag, label, own, where in zip(chosen, claims, scores, coords, strict=True)
    ]


def _coords_of(bags: Bags) -> da.Array | None:
    """The extra "coords", or else "x" and "y", if that makes two numbers for each instance."""
    names = ["coords"] if "coords" in bags.extras else ["x", "y"]
    if not all(name in bags.extras and bags.extras[name].dtype.kind in "iuf" for name in names):
        return None
    coords = da.hstack([bags.extras[name].reshape(len(bags.instances), -1) for name in names])
    return coords if coords.shape[1] == 2 else None


def _surest_positives(
    model: BaseEstimator, labels: Values, confidence: Float64s
) -> tuple[Ints, list[Any]]:
    """Some bags, each with a label that it has. The labels take turns."""
    classes = model.classes_.tolist()
    if labels.ndim == 2:
        bags, columns = np.nonzero(labels)
        claims = pd.Series([classes[column] for column in columns], bags, object)
    else:
        claims = pd.Series(labels.tolist(), dtype=object)
        negative = getattr(model, "negative_class_", classes[0] if len(classes) == 2 else None)
        claims = claims[claims != negative]
    claims = claims.iloc[np.argsort(-confidence[claims.index], kind="stable")]
    turns = claims.groupby(claims.to_numpy(), sort=False).cumcount().to_numpy()
    claims = claims.iloc[np.argsort(turns, kind="stable")[:_MOST_BAGS]]
    return claims.index.to_numpy(), claims.tolist()


def _evidence(id: Any, scores: Float64s, label: Any, coords: Values | None) -> Evidence:
    shown = best_and_some(scores, _MOST_DOTS)
    best = [
        Instance(i, scores.item(i), None if coords is None else coords[i].tolist())
        for i in np.argsort(-scores, kind="stable")[:_MOST_LISTED].tolist()
    ]
    where = None if coords is None else _map(coords[shown].astype(np.float64), scores[shown])
    return Evidence(id, label, len(scores), int((scores > 0).sum()), best, where)


def _map(coords: Float64s, scores: Float64s) -> Map | None:
    """With the same scale on both axes. Of `scores`, which ascend, the highest lie on top."""
    spans = np.ptp(coords, axis=0)
    if not 0 < spans.max() < np.inf:
        return None
    x, y = (50 + 90 * (coords - coords.min(axis=0) - spans / 2) / spans.max()).T
    shades = np.ceil(_SHADES * scores.clip(0) / (scores.max() if scores.max() > 0 else 1))
    return Map(dots_by_kind(x, y, shades.astype(int)), min(70 / len(x) ** 0.5, 9))
