"""zarr arrays as lazy dask arrays, and back."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import zarr
from dask.base import tokenize
from dask.delayed import Delayed
from numpy.typing import DTypeLike

from daskweak._data.blocks import (
    cut,
    from_readers,
    numbered_blocks,
    rows_per_block,
    unique_name,
)
from daskweak._data.marks import Mark, StoreError, read_mark
from daskweak._data.zarr_stores import CompleteStore, zarr_store
from daskweak._locations import Location
from daskweak._types import Values

# zstd turns at best 128 KiB of one byte into 4 bytes.
_BEST_COMPRESSION = 2**15
_MOST_BLOCKS, _LARGEST_BLOCK = 2**22, 2**40


@dataclass(frozen=True, slots=True)
class StoredArray:
    """An array in a store of ours. Unlike zarr, it refuses to read a lost chunk as zeros."""

    store: Location
    mark: Mark
    array: zarr.Array[Any]

    @classmethod
    def open(cls, store: Location, mark: Mark, path: str) -> StoredArray:
        try:
            array = zarr.open_array(CompleteStore(store), path=path, mode="r", zarr_format=3)
        except (FileNotFoundError, ValueError, TypeError, KeyError) as error:
            raise StoreError(f"{store} is damaged: cannot open its array {path!r}.") from error
        opened = cls(store, mark, array)
        opened._check_shape()
        return opened

    def _check_shape(self) -> None:
        """The last chunk must bear the shape out, before anything of that size is made."""
        (n_rows, *row_shape), path = self.shape, self.array.path
        if n_rows > self.array.shape[0]:
            raise StoreError(f"{self.store} is damaged: its array {path!r} has lost rows.")
        if not math.prod(self.shape):
            return
        last = (n_rows - 1) // max(self.chunks[0], 1), *[0] * len(row_shape)
        key = f"{path}/{self.array.metadata.encode_chunk_key(last)}"
        if (size := (self.store / key).size()) is None:
            raise StoreError(f"{self.store} is damaged: {key} is missing.")
        # Text takes at least the 4 bytes of its length.
        width = 4 if self.dtype.kind == "T" else self.dtype.itemsize
        most = size * (_BEST_COMPRESSION if self.array.compressors else 1)
        if list(self.chunks[1:]) != row_shape or not 0 < math.prod(self.chunks) * width <= most:
            raise StoreError(
                f"{self.store} is damaged: {key} has {size:,} bytes, too few for the shape "
                f"{self.shape} in chunks of {self.chunks}."
            )

    @property
    def shape(self) -> tuple[int, ...]:
        """The mark has the last word: an unfinished append leaves rows beyond it."""
        n_rows = self.mark.contents.get("lengths", {}).get(self.array.path, self.array.shape[0])
        return (n_rows, *self.array.shape[1:])

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @property
    def chunks(self) -> tuple[int, ...]:
        return self.array.chunks

    @property
    def attrs(self) -> Mapping[str, Any]:
        return self.array.attrs

    def __getitem__(self, rows: slice) -> Values:
        start, stop, _ = rows.indices(self.shape[0])
        try:
            return np.asarray(self.array[start:stop])
        except StoreError:
            raise
        except (ValueError, RuntimeError) as error:  # What the codecs raise.
            raise StoreError(
                f"{self.store} is damaged: cannot decode rows {start} to {stop} of "
                f"{self.array.path} ({error})."
            ) from error
        finally:
            self._check_unchanged()  # Afterwards, as a rewrite may begin during the read.

    def _check_unchanged(self) -> None:
        if (mark := read_mark(self.store)) is None or mark.write_id != self.mark.write_id:
            raise StoreError(
                f"{self.store} was rewritten or removed after it was opened, or this worker "
                "cannot see it. Open it again, at a path that all workers share."
            )


def read_lazily(array: zarr.Array[Any] | StoredArray) -> da.Array:
    """Blocks of whole rows and whole chunks, under a name that no earlier content has had."""
    height = rows_per_block(array.shape, array.dtype, multiple_of=array.chunks[0])
    block_bytes = height * math.prod(array.shape[1:]) * array.dtype.itemsize
    if array.shape[0] > _MOST_BLOCKS * height or block_bytes > _LARGEST_BLOCK:
        where = array.store if isinstance(array, StoredArray) else array.store_path
        raise StoreError(
            f"{where} claims the shape {array.shape} in chunks of {array.chunks}, which is too "
            "large to read. If its metadata is not damaged, store it in parts."
        )
    if isinstance(array, StoredArray):
        content = array.mark.write_id, array.store.url, array.array.path, array.shape
        name = f"read-zarr-{tokenize(content, height)}"
    else:
        name = unique_name("read-zarr")
    ranges = cut(array.shape[0], height)
    readers = [partial(_read_rows, array, rows) for rows in ranges]
    heights = [rows.stop - rows.start for rows in ranges]
    return from_readers(name, readers, heights, array.shape[1:], array.dtype)


def _read_rows(array: zarr.Array[Any] | StoredArray, rows: slice) -> Values:
    return np.asarray(array[rows])


def create_array(
    store: Location, path: str, shape: tuple[int, ...], dtype: DTypeLike, height: int | None = None
) -> zarr.Array[Any]:
    """An empty array in chunks of `height` whole rows. Object arrays hold text."""
    dtype = np.dtype(dtype)
    return zarr.create_array(
        zarr_store(store, writable=True),
        name=path,
        shape=shape,
        dtype=str if dtype.kind in "OUT" else dtype,  # Fixed-width text is not in zarr's spec.
        chunks=(height or rows_per_block(shape, dtype), *shape[1:]),
        # Compression saves under a tenth on floats, and more than halves the speed of reading.
        compressors=None if dtype.kind == "f" else "auto",
    )


def write_rows(target: zarr.Array[Any], start: int, rows: Values) -> None:
    """Write whole chunks, all-zero ones included: that is how a lost chunk can be told."""
    if rows.dtype.kind in "OU":
        rows = rows.astype(np.dtypes.StringDType())
    target.with_config({"write_empty_chunks": True})[start : start + len(rows)] = rows


def write_lazily(
    store: Location, path: str, array: da.Array, height: int | None = None
) -> list[Delayed]:
    """Create an array, and return the tasks that fill it."""
    return fill_lazily(create_array(store, path, array.shape, array.dtype, height), array)


def fill_lazily(target: zarr.Array[Any], rows: da.Array) -> list[Delayed]:
    """The tasks that write the last rows of `target`. Each chunk has exactly one writer."""
    start, stop = target.shape[0] - len(rows), target.shape[0]
    height = rows_per_block(target.shape, rows.dtype, multiple_of=target.chunks[0])
    bounds = [start, *range(start - start % height + height, stop, height), stop]
    blocks = numbered_blocks(rows.rechunk((tuple(np.diff(bounds).tolist()), *rows.shape[1:])))
    return [dask.delayed(write_rows)(target, start + row, block) for row, block in blocks]
