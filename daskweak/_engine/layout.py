"""How rows are cut into blocks: by the data's size and chunks alone, never by the machine's.

That is what makes a fit identical on any scheduler and any number of workers.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from math import ceil, log2, sqrt
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.blockwise import Blockwise
from dask.task_spec import DataNode, Task, TaskRef
from scipy import sparse

from daskweak._engine.config import size_setting
from daskweak._engine.tasks import same, unique_name
from daskweak._types import TaskGraph

# Blocks grow with the square root of the data: small data pays for few tasks, large data keeps
# many cores busy. Data of this size is one block, 100 times as much about ten.
_UNIT_BYTES = 2**19
_MAX_BYTES = 32 * 2**20
# Kernels number a block's rows in int32, and a block may be nearly three times the average.
_MAX_ROWS = 2**29


def even_bounds(n_rows: int, n_blocks: int) -> list[int]:
    n_blocks = max(min(n_blocks, n_rows), ceil(n_rows / _MAX_ROWS), 1)
    return [n_rows * i // n_blocks for i in range(n_blocks + 1)]


def count_blocks(nbytes: float) -> int:
    if (chosen := size_setting("block-size")) is not None:
        return max(round(nbytes / chosen), 1)
    # Powers of two divide evenly among the usual numbers of cores.
    return max(2 ** round(log2(sqrt(max(nbytes / _UNIT_BYTES, 1)))), ceil(nbytes / _MAX_BYTES))


def block_bounds(chunks: Sequence[int], n_blocks: int) -> list[int]:
    """About `n_blocks` blocks along the chunks: small chunks are packed, large ones split."""
    target = min(sum(chunks) / n_blocks, _MAX_ROWS)
    bounds, start = [0], 0
    for stop in accumulate(chunks):
        if stop - start >= 2 * target:
            cuts = even_bounds(stop - start, round((stop - start) / target))
            bounds += [start + cut for cut in cuts if start + cut > bounds[-1]]
        elif stop - bounds[-1] >= 0.75 * target:
            bounds.append(stop)
        start = stop
    return bounds if bounds[-1] == start else [*bounds, start]


def side_by_side(*chunks: Any) -> Any:
    """The chunks of one band of rows, joined. Sparse ones of any kind become CSR."""
    if isinstance(chunks[0], np.ndarray):
        return chunks[0] if len(chunks) == 1 else np.hstack(chunks)
    bands = [sparse.csr_array(chunk.tocsr()) for chunk in chunks]
    return bands[0] if len(bands) == 1 else sparse.hstack(bands, format="csr")


def stack(*bands: Any) -> Any:
    """Rows one below the other, dense or CSR."""
    if len(bands) == 1:
        return bands[0]
    return (
        sparse.vstack(bands, format="csr") if sparse.issparse(bands[0]) else np.concatenate(bands)
    )


def _band(start: int, stop: int, *chunks: Any) -> Any:
    band = side_by_side(*chunks)
    return band if stop - start == band.shape[0] else band[start:stop]


def cut(array: Any, bounds: Sequence[int]) -> tuple[list[Any], TaskGraph]:
    """A recipe for each block's rows of `array`, however it is chunked, and the graph below."""
    if not isinstance(array, da.Array):
        if len(bounds) == 2:
            return [DataNode(None, array)], {}
        return [DataNode(None, array[start:stop]) for start, stop in pairwise(bounds)], {}

    # Optimising drops the futures of persisted chunks from the graph; they must stay referenced.
    persisted = {key: task for key, task in array.dask.items() if isinstance(task, TaskRef)}
    # Fusing redefines the last key, and a scheduler that knows it by another definition can fail.
    if isinstance(array.dask.layers.get(array.name), Blockwise):
        array = array.map_blocks(same, name=unique_name("input"), meta=array._meta)
    (array,) = dask.optimize(array)
    keys = [row if array.ndim > 1 else [row] for row in array.__dask_keys__()]
    edges = [0, *accumulate(array.chunks[0])]
    nodes = []
    for start, stop in pairwise(bounds):
        bands = []
        for i in range(bisect_right(edges, start) - 1, bisect_right(edges, stop - 1)):
            low, high = max(start, edges[i]) - edges[i], min(stop, edges[i + 1]) - edges[i]
            if high > low:
                bands.append(Task(None, _band, low, high, *map(TaskRef, keys[i])))
        nodes.append(Task(None, stack, *bands))
    return nodes, {**persisted, **array.dask}
