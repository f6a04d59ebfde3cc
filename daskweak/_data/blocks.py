"""Cutting arrays into blocks of whole rows, and putting lazy arrays together from such blocks."""

import math
import uuid
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import Task
from numpy.typing import DTypeLike

from daskweak._engine import size_setting
from daskweak._types import Ints, Values

# Large enough to dwarf a task's overhead; small enough for a few to share a 1 GiB worker.
_BLOCK_SIZE = 32 * 2**20
# What is computed from a narrow row, such as a label, takes many times its size.
_MOST_ROWS = 2**20


def max_block_rows(row_shape: Sequence[int], dtype: DTypeLike) -> int:
    """How many rows fit in a block of the configured size."""
    budget = size_setting("read-block-size") or _BLOCK_SIZE
    return max(1, budget // max(1, math.prod(row_shape) * np.dtype(dtype).itemsize))


def rows_per_block(shape: Sequence[int], dtype: DTypeLike, multiple_of: int = 1) -> int:
    """The height that cuts an array into nearly equal blocks of at most the configured size."""
    n_units = max(1, math.ceil(shape[0] / multiple_of))
    most_units = min(max_block_rows((multiple_of, *shape[1:]), dtype), _MOST_ROWS // multiple_of)
    n_blocks = math.ceil(n_units / max(most_units, 1))
    return math.ceil(n_units / n_blocks) * multiple_of


def cut(n_rows: int, height: int) -> list[slice]:
    """Consecutive ranges of `height` rows. There is always at least one."""
    return [slice(row, min(row + height, n_rows)) for row in range(0, max(n_rows, 1), height)]


def offsets_of(sizes: Sequence[int] | Ints) -> Ints:
    """Where each of some consecutive ranges starts, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(np.asarray(sizes, dtype=np.int64))])


def repeated(values: Values, offsets: Ints, heights: Sequence[int]) -> da.Array:
    """Lazily, in blocks of these heights: value i for each row from offsets[i] to the next."""
    rows = da.arange(offsets[-1], chunks=(tuple(heights),))
    return rows.map_blocks(partial(_of_owners, values, offsets), meta=values[:0])


def _of_owners(values: Values, offsets: Ints, rows: Ints) -> Values:
    return values[np.searchsorted(offsets, rows, side="right") - 1]


def unique_name(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4().hex}"


def from_readers(
    name: str,
    readers: Sequence[Callable[[], Values]],
    heights: Sequence[int],
    row_shape: Sequence[int],
    dtype: DTypeLike,
) -> da.Array:
    """An array whose block i, of `heights[i]` rows, is `readers[i]()`."""
    keys = [(name, i, *[0] * len(row_shape)) for i in range(len(readers))]
    graph = {key: Task(key, reader) for key, reader in zip(keys, readers, strict=True)}
    chunks = (tuple(map(int, heights)), *((width,) for width in row_shape))
    return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))


def as_row_blocks(array: Any) -> da.Array:
    """A NumPy, zarr or dask array as a dask array with known chunks of whole rows."""
    if not isinstance(array, da.Array):
        height = rows_per_block(array.shape, array.dtype)
        chunks = (height, *array.shape[1:])
        return da.from_array(array, chunks=chunks, name=unique_name("array"))
    if np.isnan(array.shape).any():
        array = array.copy().compute_chunk_sizes()
    return array.rechunk(dict.fromkeys(range(1, array.ndim), -1))


def numbered_blocks(array: da.Array) -> Iterator[tuple[int, Delayed]]:
    """Each row block with the number of its first row."""
    # Optimising would fuse shared steps into each output, which would then repeat them.
    blocks = array.to_delayed(optimize_graph=False).ravel()
    return zip(offsets_of(array.chunks[0])[:-1].tolist(), blocks, strict=True)
