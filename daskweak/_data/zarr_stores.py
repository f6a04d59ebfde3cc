"""What zarr reads and writes through.

Given a URL, zarr would open a file system of its own, which caches listings, knows of no lock, and
is pickled into task graphs with its credentials.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable

import numpy as np
from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store

from daskweak._data.marks import ZARR_FILE, StoreError
from daskweak._locations import Location

_METADATA = ZARR_FILE, ".zarray", ".zgroup", ".zattrs", ".zmetadata"


def zarr_store(location: Location, *, writable: bool = False) -> Store:
    return _LocationStore(location, read_only=not writable)


class _LocationStore(Store):
    supports_writes = supports_deletes = supports_listing = True

    def __init__(self, location: Location, *, read_only: bool = True) -> None:
        super().__init__(read_only=read_only)
        self._root = location

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _LocationStore) and self._root == other._root

    def __str__(self) -> str:
        return self._root.url

    def with_read_only(self, read_only: bool = False) -> _LocationStore:
        return type(self)(self._root, read_only=read_only)

    def _at(self, key: str) -> Location:
        return self._root / key.rstrip("/") if key else self._root

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        try:
            data = await asyncio.to_thread(_read, self._at(key), byte_range)
        except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
            if self.read_only and not key.endswith(_METADATA):
                await asyncio.to_thread(self._check_missing_chunk, key)
            return None
        return prototype.buffer.from_bytes(data)

    def _check_missing_chunk(self, key: str) -> None:
        """zarr takes it for the fill value, which is right only if the array is there."""
        if not any(self._at(name).exists() for name in _METADATA):
            raise StoreError(
                f"{self} was removed after it was opened, or this worker cannot see it. "
                "Open it again, at a path that all workers share."
            )

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return await asyncio.gather(*(self.get(key, prototype, part) for key, part in key_ranges))

    async def exists(self, key: str) -> bool:
        return await asyncio.to_thread(self._at(key).exists)

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()
        await asyncio.to_thread(self._at(key).write_bytes, value.as_numpy_array().data)

    async def delete(self, key: str) -> None:
        self._check_writable()
        await asyncio.to_thread(self._at(key).remove)

    async def delete_dir(self, prefix: str) -> None:
        await self.delete(prefix)

    def list(self) -> AsyncIterator[str]:
        return self.list_prefix("")

    async def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        for file in await asyncio.to_thread(self._at(prefix).files):
            yield self._root.below(file).lstrip("/")

    async def list_dir(self, prefix: str) -> AsyncIterator[str]:
        for child in await asyncio.to_thread(self._at(prefix).children):
            yield child.name


class CompleteStore(_LocationStore):
    """One in which every chunk was written, so that a missing one is lost and not all zeros."""

    def _check_missing_chunk(self, key: str) -> None:
        raise StoreError(f"{self} is damaged: {key} is missing.")


def _read(file: Location, part: ByteRequest | None) -> bytes | memoryview:
    if part is None:
        # NumPy asks for huge pages. Faulting in the small ones of `bytes` takes most of a read.
        return np.fromfile(file.url, np.uint8).data if file.is_local else file.read_bytes()
    if isinstance(part, RangeByteRequest):
        return file.read_bytes(part.start, part.end)
    return file.read_bytes(part.offset if isinstance(part, OffsetByteRequest) else -part.suffix)
