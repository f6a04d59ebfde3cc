"""Stores: folders that we write whole or not at all.

A store's *mark* gives its kind, its format version and an id for this write, and says whether the
write finished. A zarr group keeps the mark in its attributes, any other folder in a JSON file.
"""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import locket

from daskweak._locations import Location

FORMAT = 1

ZARR_KINDS = frozenset({"bags", "result"})
_ZARR_FILE = "zarr.json"
_MARK_FILE = "daskweak.json"


class StoreError(ValueError):
    """A store is unfinished, damaged, too new, or not what was asked for."""


@dataclass(frozen=True, slots=True)
class Mark:
    kind: str
    format: int
    write_id: str
    complete: bool
    contents: dict[str, Any]
    """What a reader must know to find everything that was written."""


def read_mark(location: Location) -> Mark | None:
    """The mark of a store of ours, finished or not. None for anything else."""
    try:
        if (location / _MARK_FILE).exists():
            fields = json.loads((location / _MARK_FILE).read_text())
        elif (location / _ZARR_FILE).exists():
            attributes = json.loads((location / _ZARR_FILE).read_text()).get("attributes", {})
            if (fields := attributes.get("daskweak")) is None:
                return None
        else:
            return None
        version = int(fields["format"])
        if version <= FORMAT:
            return Mark(**fields)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise StoreError(f"{location} is damaged: its mark is unreadable ({error}).") from error
    raise StoreError(
        f"{location} has format {version}, and this daskweak reads up to format {FORMAT}. "
        "Upgrade daskweak."
    )


def open_store(location: Location, kind: str) -> Mark:
    """Refuse anything but a finished store of this kind."""
    if not location.exists():
        raise FileNotFoundError(f"{location} does not exist.")
    mark = read_mark(location)
    if mark is None:
        raise StoreError(f"{location} is not a daskweak {kind} store.")
    if mark.kind != kind:
        raise StoreError(f"{location} is a daskweak {mark.kind} store, not a {kind} store.")
    if not mark.complete:
        raise StoreError(f"{location} is unfinished: its write was interrupted. Write it again.")
    return mark


def check_writable(location: Location, kind: str, overwrite: bool) -> None:
    """Refuse to replace anything but a store of this kind, and that only when asked."""
    if not location.exists() or location.is_empty_folder():
        return
    mark = read_mark(location)
    if mark is None or mark.kind != kind:
        raise FileExistsError(
            f"{location} exists and is not a daskweak {kind} store, so it is never overwritten. "
            "Choose another path."
        )
    if not overwrite:
        raise FileExistsError(f"{location} exists. Choose another path, or pass overwrite=True.")


@contextmanager
def new_store(
    location: Location, kind: str, overwrite: bool = False, contents: dict[str, Any] | None = None
) -> Iterator[Location]:
    """Yield a draft folder to fill, which takes the place of `location` if nothing is raised."""
    location = location.resolve()
    check_writable(location, kind, overwrite)
    mark = Mark(kind, FORMAT, uuid.uuid4().hex, complete=False, contents=contents or {})
    draft = location.parent / f".{location.name}.{mark.write_id[:8]}.draft"
    try:
        draft.make_folder()
        _write_mark(draft, mark)
        yield draft
        _write_mark(draft, replace(mark, complete=True))
        check_writable(location, kind, overwrite)  # Another writer may have finished meanwhile.
        _swap_in(draft, location)
    finally:
        draft.remove()


def _write_mark(location: Location, mark: Mark) -> None:
    if mark.kind in ZARR_KINDS:
        group = {"zarr_format": 3, "node_type": "group", "attributes": {"daskweak": asdict(mark)}}
        (location / _ZARR_FILE).write_text(json.dumps(group, indent=2))
    else:
        (location / _MARK_FILE).write_text(json.dumps(asdict(mark), indent=2))


@contextmanager
def sole_writer(location: Location) -> Iterator[None]:
    """Wait for other writers of a local store. The system frees the lock of a killed process."""
    if not location.is_local:
        yield
        return
    location.parent.make_folder()
    with locket.lock_file((location.parent / f".{location.name}.lock").url):
        yield


def amend(location: Location, mark: Mark, contents: dict[str, Any]) -> Mark:
    """In one step, change what the mark of a zarr store says that it holds."""
    if read_mark(location) != mark:
        raise StoreError(f"{location} was changed by another writer meanwhile. Try again.")
    mark = replace(mark, contents=mark.contents | contents)
    group = json.loads((location / _ZARR_FILE).read_text())
    group["attributes"]["daskweak"] = asdict(mark)
    group.pop("consolidated_metadata", None)  # It would give the arrays' former shapes.
    (location / _ZARR_FILE).replace_text(json.dumps(group, indent=2))
    return mark


def _swap_in(draft: Location, location: Location) -> None:
    previous = draft.parent / f"{draft.name}.previous"
    try:
        if location.exists():
            location.move_to(previous)
        draft.move_to(location)
    except BaseException:
        if previous.exists():
            previous.move_to(location)
        raise
    previous.remove()
