"""Paths and fsspec URLs. The rest of the package reaches files only through `Location`."""

from __future__ import annotations

import errno
import io
import os
import posixpath
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import IO, Any, Literal, TypeAlias
from uuid import uuid4

from dask.base import tokenize
from fsspec.implementations.local import LocalFileSystem

from daskweak._filesystems import NoBucket, deadline, explained, filesystem_of, refuse_secrets

PathLike: TypeAlias = "str | os.PathLike[str] | Location"

WORK_SUFFIX = ".daskweak"
MARK_FILE = "daskweak.json"

_writes_under_way: set[threading.Event] = set()


class LockLost(OSError):
    """A writer's permit is gone, so what it writes would be mixed with another's."""


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key under which part-2 comes before part-10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def finish_writes() -> None:
    """Wait for the writes that this process has begun."""
    for ended in _writes_under_way.copy():
        ended.wait()


@dataclass(frozen=True, slots=True)
class Location:
    """An absolute path or URL. It holds no connection or credential, so tasks may carry it."""

    url: str
    permit: Location | None = field(default=None, compare=False, repr=False)
    """A file that must exist for anything to be changed here or below. It stands for a lock."""

    @classmethod
    def of(cls, path: PathLike) -> Location:
        if isinstance(path, Location):
            return path
        refuse_secrets(os.fspath(path))
        return cls._on(*filesystem_of(os.fspath(path)))

    @classmethod
    def _on(cls, fs: Any, path: str, permit: Location | None = None) -> Location:
        return cls(path if isinstance(fs, LocalFileSystem) else fs.unstrip_protocol(path), permit)

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> Location:
        return Location(posixpath.join(self.url, name), self.permit)

    def under(self, permit: Location | None) -> Location:
        return replace(self, permit=permit)

    @property
    def filesystem(self) -> Any:
        return filesystem_of(self.url)[0]

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return posixpath.basename(self.url)

    @property
    def parent(self) -> Location:
        """A root or a bucket is its own."""
        if self.is_local:
            return Location(posixpath.dirname(self.url))
        above = self.url.rpartition("/")[0]
        if above.endswith("://"):  # A file system without buckets, such as memory:///
            return Location(f"{above}/")
        return Location(above if "://" in above else self.url)

    def resolve(self) -> Location:
        """The same place, with symbolic links followed."""
        return Location.of(os.path.realpath(self.url)).under(self.permit) if self.is_local else self

    def contains(self, other: Location) -> bool:
        return f"{other.resolve()}/".startswith(f"{self.resolve()}/")

    def below(self, file: Location) -> str:
        """The rest of `file`'s path after this folder, or after a glob's fixed folders."""
        fixed = (
            self.url if file.url.startswith(self.url) else re.sub(r"/[^/]*[*?\[].*", "", self.url)
        )
        return file.url.removeprefix(fixed)

    @contextmanager
    def _reached(self) -> Iterator[Any]:
        with explained(self.url):
            yield self.filesystem

    def _info(self) -> dict[str, Any] | None:
        # fsspec's `exists` takes a refusal, or a server that is down, for an absent file.
        try:
            with self._reached() as fs:
                return dict(fs.info(self.url, **deadline(self.url)))
        except NoBucket:
            raise
        except (FileNotFoundError, NotADirectoryError):
            return None

    def exists(self) -> bool:
        return os.path.exists(self.url) if self.is_local else self._info() is not None

    def is_visible(self) -> bool:
        """Whether it exists, or as a glob matches anything."""
        return self.exists() or bool(self.files())

    def size(self) -> int | None:
        """In bytes, or None if there is no such file."""
        return int(info["size"]) if (info := self._info()) else None

    def is_folder(self) -> bool:
        if self.is_local:
            return os.path.isdir(self.url)
        return (info := self._info()) is not None and info["type"] == "directory"

    def is_empty_folder(self) -> bool:
        return self.is_folder() and not self.children()

    def children(self) -> list[Location]:
        """What lies directly in this folder, if it is there."""
        with suppress(FileNotFoundError), self._reached() as fs:
            found = (self._on(fs, path.rstrip("/")) for path in fs.ls(self.url, detail=False))
            # A console makes a folder in a bucket as an empty object with the folder's own name.
            return [self / child.name for child in found if child != self]
        return []

    def files(self) -> list[Location]:
        """This file, the files below this folder, or those that match this glob, in order."""
        return list(self._listing())

    def _listing(self) -> dict[Location, dict[str, Any]]:
        exists = self.exists()
        with self._reached() as fs:
            found = (fs.find if exists else fs.glob)(self.url, detail=True)
        paths = sorted((path for path in found if not path.endswith("/")), key=natural_order)
        return {self._on(fs, path, self.permit): found[path] for path in paths}

    def input_files(self) -> list[Location]:
        """`files`, less the outputs and models that were written into this folder."""
        return list(self._input_listing())

    def _input_listing(self) -> dict[Location, dict[str, Any]]:
        listing = self._listing()
        marked = (f"{file.parent}/" for file in listing if file.name == MARK_FILE)
        # A glob says which files it means, and no folder lies below its URL.
        outputs = tuple(url for url in marked if url.startswith(f"{self}/") and url != f"{self}/")
        return {
            file: info
            for file, info in listing.items()
            if not file.url.startswith(outputs) and f"{WORK_SUFFIX}/" not in self.below(file)
        }

    def versions(self) -> dict[str, str]:
        """By URL, a token for each of `input_files` that changes when it is rewritten."""
        listing = self._input_listing()
        for link in [file for file, info in listing.items() if info.get("islink")]:
            listing |= link._listing()  # zarr reads on through a link to a folder.
        # A web server's "url" is where it has redirected to this time.
        return {
            file.url: info.get("ETag") or tokenize((file._info() or {}) | {"url": None})
            for file, info in listing.items()
        }

    def stamp(self) -> str:
        """A token that changes whenever one of `input_files` is added, removed or rewritten."""
        return tokenize(self.versions())

    def open(self, mode: Literal["rb", "wb"] = "rb") -> IO[bytes]:
        if mode == "wb":
            if not self.is_local:
                return _Outgoing(self)
            self.parent.under(self.permit).make_folder()
        with self._reached() as fs:
            if self.is_local:
                return fs.open(self.url, mode)
            return io.BufferedReader(_Incoming(self, fs.open(self.url)))

    def read_bytes(self, start: int | None = None, stop: int | None = None) -> bytes:
        with self._reached() as fs:
            return fs.cat_file(self.url, start=start, end=stop)

    def read_text(self) -> str:
        with self._reached() as fs:
            return fs.cat_file(self.url, **deadline(self.url)).decode()

    def text_if_any(self) -> str | None:
        if self.url.startswith("http") and not self.exists():
            return None  # Web servers have many ways to say so.
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.read_text()
        return None

    def check_permit(self) -> None:
        if self.permit is not None and not self.permit.exists():
            raise LockLost(
                f"This run may no longer write {self}: another has taken over its lock, or this "
                "worker cannot see it. Run one writer at a time, on a path that all workers share."
            )

    @contextmanager
    def _changed(self) -> Iterator[Any]:
        _writes_under_way.add(ended := threading.Event())
        try:
            self.check_permit()
            yield self.filesystem
        finally:
            ended.set()
            _writes_under_way.discard(ended)

    def write_bytes(self, data: bytes | memoryview) -> None:
        """Readers see the old file or the new one, whole. Folders are made as needed."""
        with self._changed() as fs:
            if self.is_local:
                self._write_to_disk(data)
                return
            # A writer may stall for any time after its permit is checked, and must replace nothing.
            mode = "overwrite" if self.permit is None else "create"
            try:
                with explained(self.url):
                    fs.pipe_file(self.url, bytes(data), mode=mode)
            except OSError:  # Stores differ in how they say that a file is there.
                if self.permit is None or not self.exists():
                    raise
                self.publish(data)

    def _write_to_disk(self, data: bytes | memoryview) -> None:
        partial = self.parent / f".{uuid4().hex}.partial"
        try:
            self.parent.make_folder()
            with explained(self.url), open(partial.url, "wb") as file:
                file.write(data)
            self.check_permit()
            os.replace(partial.url, self.url)
        except BaseException:
            partial.remove()
            raise

    def write_text(self, text: str) -> None:
        self.write_bytes(text.encode())

    def publish(self, data: bytes | memoryview) -> None:
        """Write a file, unless the permit is revoked first, however long this stalls.

        The data waits beside the permit, where whoever revokes that removes it too.
        """
        if self.permit is None or self.is_local:
            self.write_bytes(data)
            return
        staged = Location(f"{self.permit}.{uuid4().hex[:8]}.staged")
        try:
            staged.write_bytes(data)
            staged.copy_to(self)
        except FileNotFoundError:
            self.check_permit()
            raise
        finally:
            with suppress(OSError), staged._reached() as fs:
                fs.rm_file(staged.url)

    def make_folder(self) -> None:
        """An object store has no folders, and s3fs would create a bucket."""
        if self.is_local:
            with self._changed(), explained(self.url):
                os.makedirs(self.url, exist_ok=True)

    def copy_to(self, target: Location) -> None:
        """One file, which an object store copies by itself."""
        with target._changed() as fs, explained(self.url):
            fs.cp_file(self.url, target.url)

    def move_to(self, target: Location) -> None:
        """On a local disk. It is one step, and never moves *into* an existing folder."""
        with target._changed():
            os.rename(self.url, target.url)

    def remove(self, but: Location | None = None) -> None:
        """This file, or this folder and all below it, if it is there; `but` one of its children."""
        self.check_permit()
        if not self.is_local:
            self._remove_objects(but)
        elif but is not None:
            for child in set(self.children()) - {but}:
                child.remove()
        else:
            with suppress(FileNotFoundError, NotADirectoryError):  # Another process may be at it.
                is_tree = self.is_folder() and not os.path.islink(self.url)
                (shutil.rmtree if is_tree else os.remove)(self.url)

    def _remove_objects(self, but: Location | None) -> None:
        with suppress(FileNotFoundError), self._reached() as fs:
            if found := [path for path in fs.find(self.url) if self._on(fs, path) != but]:
                self.check_permit()
                fs.rm(found)
                # s3fs is silent about objects that it was not allowed to delete.
                if set(found) & set(fs.find(self.url)):
                    raise PermissionError("it cannot be deleted")


class _Outgoing(io.BytesIO):
    """A remote file that appears whole when it is closed, or after an error not at all."""

    def __init__(self, location: Location) -> None:
        super().__init__()
        self._location = location

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        (self.close if kind is None else super().close)()

    def __del__(self) -> None:
        super().close()

    def close(self) -> None:
        if not self.closed:
            data = self.getvalue()
            super().close()
            self._location.write_bytes(data)


class _Incoming(io.RawIOBase):
    """A remote file whose failures are explained."""

    def __init__(self, location: Location, file: Any) -> None:
        self._location, self._file = location, file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._file.seekable())

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return int(self._file.seek(offset, whence))
        except ValueError as error:  # zipfile seeks before the start, and expects an OSError.
            raise OSError(errno.EINVAL, str(error)) from error

    def readinto(self, buffer: Any) -> int:
        with explained(self._location.url):
            return int(self._file.readinto(buffer))

    def readall(self) -> bytes:
        with explained(self._location.url):
            return bytes(self._file.read())
