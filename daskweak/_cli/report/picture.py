"""A sample of the rows in two dimensions, coloured by their labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np

from daskweak._cli.inputs import Input
from daskweak._cli.report.drawing import Axis, dots_by_kind
from daskweak._cli.report.groups import largest
from daskweak._cli.report.rows import StoredResults, label_sets
from daskweak._data.bags import Bags
from daskweak._data.blocks import cut
from daskweak._types import Float64s, Ints
from daskweak.metrics._labels import Clusters
from daskweak.plot._palette import palette
from daskweak.plot._scatter import Scatter

_MOST_POINTS = 3000
# Dots are drawn a colour at a time. In layers this thin, no colour hides the others.
_LAYER = 200
_TAIL = 0.005


@dataclass(frozen=True, slots=True)
class Picture:
    x: Axis
    y: Axis
    dots: list[tuple[str, str]]
    colours: dict[str, str]
    """Of every label, by its text."""
    legend: list[str]
    n_rows: int
    """How many rows the points were drawn from."""
    n_strays: int
    """Points so far out that they are drawn at the edge."""


def picture_of(results: StoredResults, source: Input, summary: dict[str, Any]) -> Picture:
    X, found = _labelled_rows(results, source)
    names = _own_names(source, summary, X.shape[1]) if "labels" in results else None
    numbered = [f"feature {i}" for i in range(X.shape[1])]
    shown = Scatter.of(X, names or numbered, found, _MOST_POINTS, np.random.default_rng(0))
    points = _without_far_tails(shown.points.astype(np.float64))
    x, y = map(Axis.linear, shown.titles, points.T)
    # Ticks mean something only in the user's own units.
    x = x if names and len(names) <= 2 else replace(x, ticks=[])
    y = y if names and len(names) == 2 else replace(y, ticks=[])
    labels = list(map(str, found.names.tolist()))
    colours = palette(labels)
    shades = np.array(colours)[shown.codes]
    layers = [
        dots_by_kind(x.places[rows], y.places[rows], shades[rows])
        for rows in cut(len(shades), _LAYER)
    ]
    return Picture(
        x,
        y,
        dots=[path for layer in layers for path in layer],
        colours=dict(zip(labels, colours, strict=True)),
        legend=list(largest(dict(zip(labels, found.sizes.tolist(), strict=True)))),
        n_rows=len(X),
        n_strays=int((points != shown.points).any(axis=1).sum()),
    )


def _labelled_rows(results: StoredResults, source: Input) -> tuple[da.Array, Clusters]:
    """What to draw: rows, instances with the labels of their bags, or the vectors of bags."""
    data = source.data
    if "embedding" in results:
        vectors = results["embedding"]
        given = data.labels if isinstance(data, Bags) and np.ndim(data.labels) == 1 else None
        texts = [
            "no label" if each is None else str(each)
            for each in np.broadcast_to(given, len(vectors))
        ]
        return vectors, Clusters.of(np.array(texts, object), len(vectors))
    labels = results["labels"]
    if labels.ndim == 2:
        sets = partial(label_sets, results["classes"].compute().tolist())
        labels = labels.map_blocks(sets, drop_axis=1, meta=np.empty(0, object))
    if not isinstance(data, Bags):
        return data.X, Clusters.of(labels, len(labels))
    names, _, codes = Clusters.of(labels.compute(), len(data))
    rows = da.arange(len(data.instances), chunks=data.instances.chunks[:1])
    of_instances = rows.map_blocks(partial(_of_their_bags, codes, data.offsets), meta=codes[:0])
    return data.instances, Clusters(names, np.bincount(codes, data.sizes).astype(int), of_instances)


def _of_their_bags(values: Ints, offsets: Ints, rows: Ints) -> Ints:
    return values[np.searchsorted(offsets, rows, side="right") - 1]


def _own_names(source: Input, summary: dict[str, Any], width: int) -> list[str] | None:
    """The names of the model's features, if they are the user's columns as they came."""
    columns = source.columns
    if (
        columns
        and columns.are_named
        and len(columns.features) == width
        and not summary.get("steps")
    ):
        return columns.features
    return None


def _without_far_tails(points: Float64s) -> Float64s:
    """One wild row should not squeeze all others into a corner."""
    low, high = np.quantile(points, [_TAIL, 1 - _TAIL], axis=0, method="nearest")
    reach = np.where(high > low, high - low, np.inf)
    return points.clip(low - reach, high + reach)
