"""Random subsets of the rows, for data of any kind and size."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from daskweak._kernels.scans import row_uniforms
from daskweak._types import Ints


@dataclass(frozen=True)
class Subset:
    """Each row is in it with the chance `share`, by its number alone, whatever the chunks."""

    seed: int
    share: float

    def of(self, data: Any) -> Any:
        """Its rows of an array with known chunks, or of a frame. Lazy if `data` is."""
        if isinstance(data, da.Array):
            return self._of_array(data)
        if hasattr(data, "map_partitions"):
            starts = _starts(data.map_partitions(len).compute())
            return data.map_partitions(self._of_partition, starts.tolist(), meta=data._meta)
        return self._of_rows(data, 0)

    def _positions(self, start: int, n_rows: int) -> Ints:
        return np.flatnonzero(row_uniforms(self.seed, int(start), n_rows) <= self.share)

    def _count(self, start: int, n_rows: int) -> int:
        return len(self._positions(start, n_rows))

    def _of_rows(self, rows: Any, start: int) -> Any:
        return getattr(rows, "iloc", rows)[self._positions(start, rows.shape[0])]

    def _of_partition(self, rows: Any, starts: list[int], partition_info: Any = None) -> Any:
        return self._of_rows(rows, starts[partition_info["number"]])

    def _of_chunk(self, rows: Any, starts: Ints, block_id: Any = None) -> Any:
        return self._of_rows(rows, starts[block_id[0]])

    def _of_array(self, array: da.Array) -> da.Array:
        starts = _starts(array.chunks[0])
        sizes = dask.compute(*map(dask.delayed(self._count), starts, array.chunks[0]))
        chunks, meta = (sizes, *array.chunks[1:]), da.utils.meta_from_array(array)
        subset: da.Array = array.map_blocks(self._of_chunk, starts, chunks=chunks, meta=meta)
        return subset


def _starts(sizes: Any) -> Ints:
    return np.cumsum([0, *sizes])[:-1]
