""".npy files as lazy dask arrays. A task holds the path and a range of rows, never data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import IO, Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.lib import format as npy

from daskweak._data.blocks import cut, from_readers, rows_per_block
from daskweak._data.locations import Location
from daskweak._types import Values


@dataclass(frozen=True, slots=True)
class _File:
    location: Location
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]
    header_bytes: int

    def read(self, rows: slice) -> Values:
        height, width = rows.stop - rows.start, math.prod(self.shape[1:])
        with self.location.open() as stream:
            if self.by_column:
                starts = range(rows.start, width * self.shape[0], self.shape[0])
                values = np.concatenate([self._run(stream, start, height) for start in starts])
            else:
                values = self._run(stream, rows.start * width, height * width)
        block = values.reshape(height, *self.shape[1:], order="F" if self.by_column else "C")
        return np.ascontiguousarray(block, self.dtype.newbyteorder("="))

    def _run(self, stream: IO[bytes], start: int, count: int) -> Values:
        values = np.empty(count, self.dtype)
        stream.seek(self.header_bytes + start * self.dtype.itemsize)
        if stream.readinto(values.view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
            raise ValueError(f"{self.location} is cut short of its shape {self.shape}.")
        return values


def read_npy(location: Location) -> da.Array:
    with location.open() as stream:
        try:
            is_first_version = npy.read_magic(stream) == (1, 0)
            read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
            file = _File(location, *read(stream), header_bytes=stream.tell())
        except ValueError as error:
            raise ValueError(f"{location} is not a .npy file: {error}") from error
        n_bytes = stream.seek(0, 2) - file.header_bytes
    if file.dtype.hasobject or not file.shape:
        raise ValueError(
            f"{location} holds an array of dtype {file.dtype} and shape {file.shape}. "
            "Save an array of numbers with one row a sample."
        )
    if n_bytes < math.prod(file.shape) * file.dtype.itemsize:
        raise ValueError(f"{location} is cut short of its shape {file.shape}.")
    ranges = cut(file.shape[0], rows_per_block(file.shape, file.dtype))
    return from_readers(
        f"read-npy-{tokenize(location.stamp(), len(ranges), ranges[0].stop)}",
        [partial(file.read, rows) for rows in ranges],
        [rows.stop - rows.start for rows in ranges],
        file.shape[1:],
        file.dtype.newbyteorder("="),
    )
