"""A sample of the rows in two dimensions, coloured by their labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from daskweak._cli.inputs import Input
from daskweak._cli.report.drawing import Axis, dots_by_kind
from daskweak._cli.report.groups import NO_LABEL, largest
from daskweak._cli.report.rows import StoredResults, label_sets
from daskweak._cli.summaries import Summary
from daskweak._data.bags import Bags
from daskweak._data.blocks import cut, repeated
from daskweak._types import Float64s, Values
from daskweak.metrics._labels import Clusters
from daskweak.plot._instances import positive_class
from daskweak.plot._scatter import Scatter

_MOST_POINTS = 3000
# Positive instances are rare, but should be enough to turn the projection towards them.
_LEAST_OF_A_KIND = 500
# Dots are drawn a label at a time. In layers this thin, no label hides the others.
_LAYER = 200
_TAIL = 0.005


@dataclass(frozen=True, slots=True)
class Picture:
    x: Axis
    y: Axis
    dots: list[tuple[str, str]]
    """Paths, each with its label."""
    labels: list[str]
    legend: list[str]
    n_rows: int
    """How many rows the points were drawn from."""
    n_strays: int
    """Points so far out that they are drawn at the edge."""


def picture_of(
    results: StoredResults, summary: Summary, model: BaseEstimator, source: Input
) -> Picture:
    X, found = _what_to_draw(results, model, source)
    own_names = source.names if "labels" in results and not summary.get("steps") else None
    names = own_names or [f"feature {i}" for i in range(X.shape[1])]
    options = {"least": _LEAST_OF_A_KIND} if "instance_scores" in results else {}
    shown = Scatter.of(X, names, found, _MOST_POINTS, np.random.default_rng(0), **options)
    points = _without_far_tails(shown.points.astype(np.float64))
    x, y = map(Axis.linear, shown.titles, points.T)
    labels = list(map(str, found.names.tolist()))
    layers = [
        (x.places[part], y.places[part], shown.codes[part]) for part in cut(len(points), _LAYER)
    ]
    return Picture(
        # Ticks mean something only in the user's own units.
        x if own_names and len(names) <= 2 else replace(x, ticks=[]),
        y if own_names and len(names) == 2 else replace(y, ticks=[]),
        dots=[(labels[code], path) for layer in layers for code, path in dots_by_kind(*layer)],
        labels=labels,
        legend=list(largest(dict(zip(labels, found.sizes.tolist(), strict=True)))),
        n_rows=len(X),
        n_strays=int((points != shown.points).any(axis=1).sum()),
    )


def _what_to_draw(
    results: StoredResults, model: BaseEstimator, source: Input
) -> tuple[da.Array, Clusters]:
    """The rows. Of bags, their vectors or their instances."""
    data = source.data
    if "embedding" in results:
        return results["embedding"], _as_given(source.training.y, len(results["embedding"]))
    labels = results["labels"]
    if labels.ndim == 2:
        sets = partial(label_sets, model.classes_.tolist())
        labels = labels.map_blocks(sets, drop_axis=1, meta=np.empty(0, object))
    if not isinstance(data, Bags):
        return data.X, Clusters.of(labels, len(labels))
    if "instance_scores" in results:
        return data.instances, _by_own_scores(results["instance_scores"], model)
    return data.instances, _by_their_bags(labels.compute(), data)


def _as_given(y: Any, n_bags: int) -> Clusters:
    given = np.asarray(y).tolist() if np.ndim(y) == 1 else [None] * n_bags
    texts = [NO_LABEL if pd.isna(label) else str(label) for label in given]
    return Clusters.of(np.array(texts, object), n_bags)


def _by_own_scores(scores: da.Array, model: BaseEstimator) -> Clusters:
    """Instances by the class that they speak for most, if for any."""
    classes = model.classes_.tolist() if scores.ndim == 2 else [positive_class(model)]
    scores = scores if scores.ndim == 2 else scores[:, None]
    codes = da.where(scores.max(axis=1) > 0, scores.argmax(axis=1), len(classes))
    found = Clusters.of(codes, len(codes))
    return found._replace(names=np.array([*classes, NO_LABEL], object)[found.names])


def _by_their_bags(labels: Values, bags: Bags) -> Clusters:
    names, _, codes = Clusters.of(labels, len(bags))
    of_instances = repeated(codes, bags.offsets, bags.instances.chunks[0])
    return Clusters(names, np.bincount(codes, bags.sizes).astype(np.int64), of_instances)


def _without_far_tails(points: Float64s) -> Float64s:
    """One wild row should not squeeze all others into a corner."""
    low, high = np.quantile(points, [_TAIL, 1 - _TAIL], axis=0, method="nearest")
    reach = np.where(high > low, high - low, np.inf)
    return points.clip(low - reach, high + reach)
