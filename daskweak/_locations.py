"""Paths and fsspec URLs. The rest of the package reaches files only through `Location`."""

from __future__ import annotations

import os
import posixpath
import re
from dataclasses import dataclass
from typing import IO, Any, TypeAlias

import fsspec
from dask.base import tokenize
from fsspec.implementations.local import LocalFileSystem

PathLike: TypeAlias = "str | os.PathLike[str] | Location"


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sort key under which part-2 comes before part-10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


@dataclass(frozen=True, slots=True)
class Location:
    """An absolute path or URL. It holds no connection or credential, so tasks may carry it."""

    url: str

    @classmethod
    def of(cls, path: PathLike) -> Location:
        if isinstance(path, Location):
            return path
        fs, inner = fsspec.url_to_fs(os.fspath(path))
        return cls._on(fs, inner)

    @classmethod
    def _on(cls, fs: Any, path: str) -> Location:
        return cls(path if isinstance(fs, LocalFileSystem) else fs.unstrip_protocol(path))

    def __str__(self) -> str:
        return self.url

    def __truediv__(self, name: str) -> Location:
        return Location(posixpath.join(self.url, name))

    @property
    def filesystem(self) -> Any:
        return fsspec.url_to_fs(self.url)[0]

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, LocalFileSystem)

    @property
    def name(self) -> str:
        return posixpath.basename(self.url)

    @property
    def parent(self) -> Location:
        return Location(posixpath.dirname(self.url))

    def resolve(self) -> Location:
        """The same place, with symbolic links followed."""
        return Location.of(os.path.realpath(self.url)) if self.is_local else self

    def contains(self, other: Location) -> bool:
        return f"{other.resolve()}/".startswith(f"{self.resolve()}/")

    def below(self, file: Location) -> str:
        """The rest of `file`'s path after this folder, or after a glob's fixed folders."""
        fixed = (
            self.url if file.url.startswith(self.url) else re.sub(r"/[^/]*[*?\[].*", "", self.url)
        )
        return file.url.removeprefix(fixed)

    def exists(self) -> bool:
        return bool(self.filesystem.exists(self.url))

    def is_folder(self) -> bool:
        return bool(self.filesystem.isdir(self.url))

    def is_empty_folder(self) -> bool:
        return self.is_folder() and not self.filesystem.ls(self.url)

    def files(self) -> list[Location]:
        """This file, the files below this folder, or those that match this glob, in order."""
        fs = self.filesystem
        found = fs.find(self.url) if self.exists() else fs.glob(self.url)
        return [self._on(fs, path) for path in sorted(found, key=natural_order)]

    def stamp(self) -> str:
        """A token that changes whenever one of `files` is added, removed or rewritten."""
        fs = self.filesystem
        return tokenize([(file.url, fs.ukey(file.url)) for file in self.files()])

    def open(self, mode: str = "rb") -> IO[bytes]:
        return self.filesystem.open(self.url, mode)

    def read_text(self) -> str:
        return self.filesystem.cat_file(self.url).decode()

    def write_text(self, text: str) -> None:
        self.filesystem.pipe_file(self.url, text.encode())

    def replace_text(self, text: str) -> None:
        """Readers see the old text or the new one, whole. An object store's write is like that."""
        draft = self.parent / f".{self.name}.draft" if self.is_local else self
        draft.write_text(text)
        if draft != self:
            os.replace(draft.url, self.url)

    def make_folder(self) -> None:
        self.filesystem.makedirs(self.url, exist_ok=True)

    def move_to(self, target: Location) -> None:
        if self.is_local:
            os.rename(self.url, target.url)  # Atomic, and never moves *into* an existing folder.
        else:
            self.filesystem.mv(self.url, target.url, recursive=True)

    def remove(self) -> None:
        if self.exists():
            self.filesystem.rm(self.url, recursive=True)
