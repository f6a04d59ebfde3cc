"""Lazy arrays put together from runs of rows. Graphs hold one entry a run, never one a row."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef
from numpy.typing import DTypeLike

from daskweak._data.blocks import cut, from_readers, offsets_of, rows_per_block, unique_name
from daskweak._types import Ints, Values


def stack_lazily(arrays: Sequence[Any], dtype: DTypeLike) -> da.Array:
    """Concatenate stored 2-D arrays: many small ones to a block, or a large one over several."""
    offsets = offsets_of([array.shape[0] for array in arrays])
    shape = (int(offsets[-1]), arrays[0].shape[1])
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
    runs = _split_at_blocks(starts, sizes, offsets_of(X.chunks[0]))
    if runs["source"].is_monotonic_increasing:
        runs["target"] = runs["source"]  # No row needs to leave its worker.
    else:
        runs["target"] = offsets_of(runs["size"])[:-1] // max(X.chunks[0])

    name = unique_name("take-runs")
    graph: dict[Any, Task] = {}
    heights = []
    for i, (_, wanted) in enumerate(runs.groupby("target")):
        pieces = []
        for source, piece in wanted.groupby("source"):
            key = (f"piece-{name}", i, int(source))
            block = TaskRef((X.name, int(source), 0))
            graph[key] = Task(key, _take, block, piece["start"].values, piece["size"].values)
            pieces.append(TaskRef(key))
        layout = wanted["source"].values, wanted["size"].values
        graph[name, i, 0] = Task((name, i, 0), _interleave, List(*pieces), *layout)
        heights.append(int(wanted["size"].sum()))
    layers = HighLevelGraph.from_collections(name, graph, dependencies=[X])  # type: ignore[list-item]
    return da.Array(layers, name, (tuple(heights), X.chunks[1]), meta=X)


def _split_at_blocks(starts: Ints, sizes: Ints, bounds: Ints) -> pd.DataFrame:
    """Runs that each lie in one `source` block, with `start` counted from that block's top."""
    stops = starts + sizes
    first = np.searchsorted(bounds, starts, side="right") - 1
    n_blocks = np.searchsorted(bounds, stops) - first
    source = _row_numbers(first, n_blocks)
    start = np.maximum(np.repeat(starts, n_blocks), bounds[source])
    stop = np.minimum(np.repeat(stops, n_blocks), bounds[source + 1])
    return pd.DataFrame({"source": source, "start": start - bounds[source], "size": stop - start})


def _row_numbers(starts: Ints, sizes: Ints) -> Ints:
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def _take(block: Values, starts: Ints, sizes: Ints) -> Values:
    return block[_row_numbers(starts, sizes)]


def _interleave(pieces: list[Values], sources: Ints, sizes: Ints) -> Values:
    """Restore the order of runs that arrive as one piece from each source block."""
    if len(pieces) == 1:
        return pieces[0]
    arrival = np.argsort(sources, kind="stable")
    starts = np.empty_like(sizes)
    starts[arrival] = offsets_of(sizes[arrival])[:-1]
    return _take(np.concatenate(pieces), starts, sizes)
