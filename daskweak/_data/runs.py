"""Lazy arrays put together from runs of rows. Graphs hold one entry a run, never one a row."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef
from numpy.typing import DTypeLike

from daskweak._data.blocks import cut, from_readers, offsets_of, rows_per_block, unique_name
from daskweak._data.shuffling import Spans, place_rows
from daskweak._types import Ints, Values


def stack_lazily(arrays: Sequence[Any]) -> da.Array:
    """Concatenate stored arrays: many small ones to a block, or a large one over several."""
    offsets = offsets_of([array.shape[0] for array in arrays])
    dtype = np.result_type(*{array.dtype for array in arrays})
    shape = (int(offsets[-1]), *arrays[0].shape[1:])
    ranges = cut(shape[0], rows_per_block(shape, dtype))
    readers = []
    for rows in ranges:
        first = np.searchsorted(offsets, rows.start, side="right") - 1
        parts = [
            (arrays[i], slice(int(max(rows.start - offsets[i], 0)), int(rows.stop - offsets[i])))
            for i in range(first, np.searchsorted(offsets, rows.stop))
        ]
        readers.append(partial(_read_parts, parts, dtype))
    heights = [rows.stop - rows.start for rows in ranges]
    return from_readers(unique_name("stack"), readers, heights, shape[1:], dtype)


def _read_parts(parts: list[tuple[Any, slice]], dtype: DTypeLike) -> Values:
    return np.concatenate([array[rows] for array, rows in parts], dtype=dtype)


def take_runs(X: da.Array, starts: Ints, sizes: Ints) -> da.Array:
    """Rows `starts[i]` to `starts[i] + sizes[i]` of X for each i, in that order."""
    if len(starts) == 0:
        return X[:0]
    sources, starts, sizes = _split_at_blocks(starts, sizes, offsets_of(X.chunks[0]))
    order = np.argsort(sources, kind="stable")
    by_source = np.split(order, np.flatnonzero(np.diff(sources[order])) + 1)
    heights = [int(sizes[runs].sum()) for runs in by_source]

    name, zeros = unique_name("take-runs"), (0,) * (X.ndim - 1)
    graph: dict[Any, Task] = {}
    for i, runs in enumerate(by_source):
        block = TaskRef((X.name, int(sources[runs[0]]), *zeros))
        graph[name, i, *zeros] = Task((name, i, *zeros), _take, block, starts[runs], sizes[runs])
    layers = HighLevelGraph.from_collections(name, graph, dependencies=[X])  # type: ignore[list-item]
    taken = da.Array(layers, name, (tuple(heights), *X.chunks[1:]), meta=X)
    if (np.diff(sources) >= 0).all():
        return taken  # No row needs to leave its worker.

    offsets, now = offsets_of(sizes), np.empty_like(starts)
    now[order] = offsets_of(sizes[order])[:-1]
    readers = [partial(_row_numbers, offsets[runs], sizes[runs]) for runs in by_source]
    places = from_readers(unique_name("places"), readers, heights, (), np.int64)
    return place_rows(taken, places, Spans(offsets, now, now))


def _split_at_blocks(starts: Ints, sizes: Ints, bounds: Ints) -> tuple[Ints, Ints, Ints]:
    """Runs that each lie in one block: that block, the start counted from its top, the size."""
    stops = starts + sizes
    first = np.searchsorted(bounds, starts, side="right") - 1
    n_blocks = np.searchsorted(bounds, stops) - first
    sources = _row_numbers(first, n_blocks)
    start = np.maximum(np.repeat(starts, n_blocks), bounds[sources])
    stop = np.minimum(np.repeat(stops, n_blocks), bounds[sources + 1])
    filled = stop > start
    return sources[filled], (start - bounds[sources])[filled], (stop - start)[filled]


def _row_numbers(starts: Ints, sizes: Ints) -> Ints:
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def _take(block: Values, starts: Ints, sizes: Ints) -> Values:
    return block.take(_row_numbers(starts, sizes), axis=0)
