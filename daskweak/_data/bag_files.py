"""Bags from one file each. Only headers are read here."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np

from daskweak._data.bag_parts import Parts, instances_key, join_bags
from daskweak._data.columns import coordinates, listing
from daskweak._data.formats.hdf5_arrays import hdf5_members
from daskweak._data.formats.npy_arrays import NpyArray, npz_members
from daskweak._data.runs import stack_lazily
from daskweak._locations import Location, PathLike

_READERS: dict[str, Callable[[Location], Mapping[str, Any]]] = {
    ".npy": lambda file: {"instances": NpyArray.open(file)},
    ".npz": npz_members,
    ".h5": hdf5_members,
    ".hdf5": hdf5_members,
}


def is_one_path(paths: Any) -> bool:
    return isinstance(paths, str | os.PathLike | Location)


def read_files(
    paths: Any, key: str | None, extras: Sequence[str], finds_coordinates: bool = False
) -> Parts:
    files = _matching(paths) if is_one_path(paths) else _listed(paths)
    ids = ids_of(files)
    members = list(map(members_of, files))
    if finds_coordinates:
        shared = [name for name in coordinates(list(members[0])) if all(name in m for m in members)]
        extras = [*extras, *(name for name in shared if name not in (key, *extras))]
    bags, others = [], {extra: list[Any]() for extra in extras}
    for name, file, arrays in zip(ids, files, members, strict=True):
        own_key = None if _suffix(file) == ".npy" else key and key.lstrip("/")
        candidates = {path: array for path, array in arrays.items() if path not in extras}
        bags.append(arrays[instances_key(name, candidates, own_key)])
        for extra, found in others.items():
            if extra not in arrays:
                raise ValueError(
                    f"Bag {name!r} has no extra {extra!r}: {file} holds {listing(sorted(arrays))}."
                )
            found.append(arrays[extra])
    parts = join_bags(bags, others, ids, stack_lazily)
    return parts._replace(per_bag={"ids": np.array(ids, object)})


def members_of(file: Location) -> Mapping[str, Any]:
    """A file's arrays by name, unread."""
    return _READERS[_suffix(file)](file)


def _suffix(file: Location) -> str:
    return posixpath.splitext(file.name)[1].lower()


def _matching(path: PathLike) -> list[Location]:
    """A folder may also hold a table of labels, notes, and hidden files."""
    root = Location.of(path)
    files = [
        file
        for file in root.input_files()
        if _suffix(file) in _READERS and not re.search(r"/\.", root.below(file))
    ]
    if not files:
        raise FileNotFoundError(f"There is no file at {root} that ends in {', '.join(_READERS)}.")
    return files


def _listed(paths: Iterable[PathLike]) -> list[Location]:
    files = [Location.of(path) for path in paths]
    if not files:
        raise ValueError("The list of files is empty. Give one file for each bag.")
    if odd := [file for file in files if _suffix(file) not in _READERS]:
        raise ValueError(f"{odd[0]} is no file of a bag, which ends in {', '.join(_READERS)}.")
    return files


def ids_of(files: list[Location]) -> list[str]:
    """File names without suffixes; with as much of their folders as tells them apart."""
    paths = [
        re.sub(r"(?i)\.[^./]+(\.(gz|zst|bz2|xz|zip))?$", "", file.url).split("/") for file in files
    ]
    names = {path[-1] for path in paths}
    if len(names) == len(paths):
        return [path[-1] for path in paths]
    [(commonest, n_files)] = Counter(map(tuple, paths)).most_common(1)
    if n_files > 1:
        raise ValueError(
            f"Bag {commonest[-1]!r} has {n_files} files. Choose one, as with the glob '*.npy'."
        )
    n_shared = next(i for i in count() if len({tuple(path[: i + 1]) for path in paths}) > 1)
    is_named_by_folder = len(names) == 1 and min(map(len, paths)) > n_shared + 1
    return ["/".join(path[n_shared : -1 if is_named_by_folder else None]) for path in paths]
