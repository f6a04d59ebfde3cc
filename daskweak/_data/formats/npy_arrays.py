"""Arrays in .npy and .npz files. A task holds the path and a range of rows, never data."""

from __future__ import annotations

import math
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from numpy.lib import format as npy

from daskweak._data.blocks import cut, from_readers, rows_per_block
from daskweak._locations import Location
from daskweak._types import Values


@dataclass(frozen=True, slots=True)
class NpyArray:
    """A .npy file, or one `member` of a .npz file. A slice of it reads only those rows."""

    location: Location
    member: str | None
    shape: tuple[int, ...]
    by_column: bool
    stored_dtype: np.dtype[Any]

    @classmethod
    def open(cls, location: Location) -> NpyArray:
        with location.open() as stream:
            array, top = cls(location, None, *_header(stream, location)), stream.tell()
            n_bytes = stream.seek(0, 2) - top
        if array.dtype.hasobject or not array.shape:
            raise ValueError(
                f"{location} holds an array of dtype {array.dtype} and shape {array.shape}. "
                "Save an array of numbers with one row a sample."
            )
        if n_bytes < math.prod(array.shape) * array.dtype.itemsize:
            raise ValueError(f"{location} is cut short of its shape {array.shape}.")
        return array

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.stored_dtype.newbyteorder("=")

    def __getitem__(self, rows: slice) -> Values:
        if self.dtype.hasobject:
            raise ValueError(
                f"{self.location}: {self.member!r} is a pickle of Python objects, which is unsafe "
                "to load. Save it with astype(str), or leave it out with --drop (drop= in Python)."
            )
        first, stop, _ = rows.indices(self.shape[0])
        height, width = stop - first, math.prod(self.shape[1:])
        with _opened(self.location, self.member) as stream:
            if _header(stream, self.location) != (self.shape, self.by_column, self.stored_dtype):
                raise ValueError(f"{self.location} has changed since it was opened. Open it again.")
            top = stream.tell()
            if self.by_column:
                starts = range(first, width * self.shape[0], self.shape[0])
                values = np.concatenate([self._run(stream, top, start, height) for start in starts])
            else:
                values = self._run(stream, top, first * width, height * width)
        block = values.reshape(height, *self.shape[1:], order="F" if self.by_column else "C")
        return np.ascontiguousarray(block, self.dtype)

    def unpacked(self, file: Location) -> NpyArray:
        """A copy as a .npy file: an archive is read from its start for every block."""
        with _opened(self.location, self.member) as stream, file.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        return replace(self, location=file, member=None)

    def _run(self, stream: IO[bytes], top: int, start: int, count: int) -> Values:
        values = np.empty(count, self.stored_dtype)
        stream.seek(top + start * self.dtype.itemsize)
        if stream.readinto(values.view(np.uint8)) != values.nbytes:  # type: ignore[attr-defined]
            raise ValueError(f"{self.location} is cut short of its shape {self.shape}.")
        return values


@contextmanager
def _archive(location: Location) -> Iterator[zipfile.ZipFile]:
    try:
        with location.open() as stream, zipfile.ZipFile(stream) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(f"{location} is not a whole .npz file: {error}") from error


@contextmanager
def _opened(location: Location, member: str | None) -> Iterator[IO[bytes]]:
    if member is None:
        with location.open() as stream:
            yield stream
    else:
        with _archive(location) as archive, archive.open(f"{member}.npy") as stream:
            yield stream


def _header(stream: IO[bytes], location: Location) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    try:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        return read(stream)
    except ValueError as error:
        raise ValueError(f"{location} is not a .npy file: {error}") from error


def npz_members(location: Location) -> dict[str, NpyArray]:
    """The arrays of a .npz file, less single values and matrices that would need a pickle."""
    found = {}
    with _archive(location) as archive:
        for name in (name[:-4] for name in archive.namelist() if name.endswith(".npy")):
            with archive.open(f"{name}.npy") as stream:
                found[name] = NpyArray(location, name, *_header(stream, location))
    return {k: v for k, v in found.items() if len(v.shape) == 1 or (v.shape and v.dtype != object)}


def read_npy(location: Location) -> da.Array:
    array = NpyArray.open(location)
    ranges = cut(array.shape[0], rows_per_block(array.shape, array.dtype))
    return from_readers(
        f"read-npy-{tokenize(location.stamp(), len(ranges), ranges[0].stop)}",
        [partial(array.__getitem__, rows) for rows in ranges],
        [rows.stop - rows.start for rows in ranges],
        array.shape[1:],
        array.dtype,
    )
