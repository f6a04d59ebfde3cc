"""Sending each row of a lazy array to a new place. Only the workers see the places."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil, sqrt
from operator import getitem
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from daskweak._data.blocks import cut, offsets_of, rows_per_block, unique_name
from daskweak._types import Ints, Values

# Fewer parcels than this cost less to schedule than a second stage costs to copy.
_FEW_PARCELS = 4096

_Parcel = tuple[Ints, Values]
"""Rows, after their new numbers."""


class Spans(NamedTuple):
    """Consecutive ranges of the new rows, and the old rows that each lies among."""

    offsets: Ints
    first: Ints
    last: Ints


def place_rows(array: da.Array, places: da.Array, spans: Spans) -> da.Array:
    """The array in which row `places[i]` is `array[i]`; both have the same row chunks."""
    height = rows_per_block(array.shape, array.dtype)
    bounds = np.append(np.arange(0, len(array), height), len(array))
    senders = _senders(spans, offsets_of(array.chunks[0]), bounds)
    post, zeros = _Post(), (0,) * (array.ndim - 1)
    parcels: list[Any] = [
        Task(None, _parcel, TaskRef((places.name, i)), TaskRef((array.name, i, *zeros)))
        for i in range(array.numblocks[0])
    ]
    step = ceil(sqrt(len(senders)))
    if sum(map(len, senders)) > max(_FEW_PARCELS, 2 * step * len(parcels)):
        inboxes = post.send_in_two_stages(parcels, bounds, step)
    else:
        inboxes = post.send(parcels, bounds, senders)
    name = unique_name("placed-rows")
    for j, inbox in enumerate(inboxes):
        post.graph[name, j, *zeros] = Task((name, j, *zeros), _in_place, bounds[j], *inbox)
    layers = HighLevelGraph.from_collections(name, post.graph, [array, places])  # type: ignore[list-item]
    return da.Array(layers, name, (tuple(np.diff(bounds).tolist()), *array.chunks[1:]), meta=array)


def _senders(spans: Spans, old_bounds: Ints, bounds: Ints) -> list[range]:
    """For each new block, the old blocks that may hold its rows."""
    first, last = (np.searchsorted(old_bounds, rows, side="right") - 1 for rows in spans[1:])
    starts = np.searchsorted(spans.offsets, bounds[:-1], side="right") - 1
    return [
        range(first[start:stop].min(), last[start:stop].max() + 1)
        for start, stop in zip(starts, np.searchsorted(spans.offsets, bounds[1:]), strict=True)
    ]


class _Post:
    """Collects the tasks that sort parcels by the block that their rows are for."""

    def __init__(self) -> None:
        self.graph: dict[Any, Task] = {}
        self._names = {function: unique_name(function.__name__) for function in (_deal, getitem)}

    def _task(self, function: Any, *args: Any) -> TaskRef:
        key = (self._names[function], len(self.graph))
        self.graph[key] = Task(key, function, *args)
        return TaskRef(key)

    def send(
        self, parcels: Sequence[Any], bounds: Ints, senders: Sequence[range] | None = None
    ) -> list[list[TaskRef]]:
        """For each range between `bounds`, its part of every parcel, or of its `senders`'."""
        dealt = [self._task(_deal, parcel, bounds) for parcel in parcels]
        senders = senders or [range(len(dealt))] * (len(bounds) - 1)
        return [[self._task(getitem, dealt[i], j) for i in own] for j, own in enumerate(senders)]

    def send_in_two_stages(
        self, parcels: Sequence[Any], bounds: Ints, step: int
    ) -> list[list[TaskRef]]:
        """First to groups of `step` blocks, then within them: n√n tasks for n blocks, not n²."""
        edges = [*range(0, len(bounds) - 1, step), len(bounds) - 1]
        by_group = [
            self.send(parcels[few], bounds[edges])
            for few in cut(len(parcels), ceil(len(parcels) / step))
        ]
        inboxes = []
        for group, (first, last) in enumerate(pairwise(edges)):
            joined = [Task(None, _joined, *sent[group]) for sent in by_group]
            inboxes += self.send(joined, bounds[first : last + 1])
        return inboxes


def _parcel(places: Ints, rows: Values) -> _Parcel:
    return places, rows


def _deal(parcel: _Parcel, bounds: Ints) -> list[_Parcel]:
    places, rows = parcel
    order = np.argsort(places)
    hands = np.split(order, np.searchsorted(places[order], bounds[1:-1]))
    return [(places[hand], rows.take(hand, axis=0)) for hand in hands]


def _joined(*parcels: _Parcel) -> _Parcel:
    places, rows = map(np.concatenate, zip(*parcels, strict=True))
    return places, rows


def _in_place(start: int, *parcels: _Parcel) -> Values:
    like = parcels[0][1]
    block = np.empty((sum(len(places) for places, _ in parcels), *like.shape[1:]), like.dtype)
    for places, rows in parcels:
        block[places - start] = rows
    return block
