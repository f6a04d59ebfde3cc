"""Stores: folders that we write whole or not at all, one writer at a time.

On a disk a store is filled as a draft and renamed into place. An object store cannot rename, so
there a new store is filled where it will stay, under an unfinished mark. Only one that replaces a
finished store is a draft first. Its mark then points to the draft while that is copied in, so that
whoever comes next can finish the copy.

Locks and drafts lie in a *work folder* beside the store, which goes when it is empty.
"""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

import psutil

from daskweak._data.locks import locked
from daskweak._data.marks import (
    FORMAT,
    ZARR_FILE,
    ZARR_KINDS,
    Mark,
    StoreError,
    read_mark,
    write_mark,
)
from daskweak._engine.schedulers import active_scheduler
from daskweak._filesystems import explained
from daskweak._locations import MARK_FILE, WORK_SUFFIX, Location, finish_writes

__all__ = [
    "FORMAT",
    "ZARR_KINDS",
    "Mark",
    "StoreError",
    "check_writable",
    "enclosing_store",
    "is_vacant",
    "new_store",
    "open_store",
    "read_mark",
    "scratch_beside",
    "sole_writer",
    "work_folder",
]

_LOCKS, _DRAFTS, _PREVIOUS = "locks", "drafts", "previous"
_BEING_REPLACED = {"being_replaced": True}
_COPIES_AT_ONCE = 10  # As many connections as botocore keeps.


def work_folder(location: Location) -> Location:
    location = location.resolve()
    return (location.parent / f".{location.name}{WORK_SUFFIX}").under(location.permit)


def scratch_beside(location: Location) -> Location:
    """For the `sole_writer` of a store: one that goes with the lock, even after a kill."""
    return work_folder(location) / _DRAFTS / "scratch"


def open_store(location: Location, kind: str) -> Mark:
    """Refuse anything but a finished store of this kind."""
    mark = read_mark(location)
    if _is_between_stores(location, mark):
        with sole_writer(location):
            mark = read_mark(location)
    elif mark is None and enclosing_store(location):  # Opening that may bring this one in.
        mark = read_mark(location)
    if mark is None:
        if not location.exists():
            raise FileNotFoundError(f"{location} does not exist.")
        raise StoreError(f"{location} is not a daskweak {kind} store.")
    if mark.kind != kind:
        raise StoreError(f"{location} is a daskweak {mark.kind} store, not a {kind} store.")
    if not mark.complete:
        raise StoreError(
            f"{location} is unfinished: its write was interrupted, or is still going on. "
            "Write it again, or wait."
        )
    return mark


def enclosing_store(location: Location) -> tuple[Location, Mark] | None:
    """The store of ours that this is an array or a file of. An unfinished one is refused."""
    for folder in location.parent, location.parent.parent:
        try:
            mark = read_mark(folder)
        except PermissionError:  # Credentials may reach no further than `location`.
            continue
        except StoreError:
            if (folder / ZARR_FILE).exists():
                raise
            continue  # Any file may have the name of a mark.
        if mark is not None:
            is_own_draft = location.permit is not None and not mark.complete
            return folder, mark if is_own_draft else open_store(folder, mark.kind)
    return None


def is_vacant(location: Location) -> bool:
    """Whether there is nothing, an empty folder, or only what an interrupted write has left."""
    if (mark := read_mark(location)) is not None:
        return not mark.complete
    return not location.exists() or location.is_empty_folder()


def check_writable(location: Location, kind: str, overwrite: bool) -> None:
    """Refuse to replace anything but a store of this kind, and a finished one only when asked."""
    _check_path(location)
    if is_vacant(location):
        return
    mark = read_mark(location)
    if mark is None or mark.kind != kind:
        raise FileExistsError(
            f"{location} exists and is not a daskweak {kind} store, so it is never overwritten. "
            "Choose another path."
        )
    if not overwrite:
        raise FileExistsError(
            f"{location} exists. Choose another path, or pass overwrite=True (--overwrite)."
        )


def _check_path(location: Location) -> None:
    """A bucket has no folder beside it to work in, and fsspec deletes all that a glob matches."""
    is_bucket = location.parent == location
    if not location.is_local and (is_bucket or re.search(r"[*?\[]", location.url)):
        raise ValueError(f"Cannot write {location}. Give a folder in a bucket, without *, ? or [.")


def _check_room_beside(location: Location) -> None:
    parent = location.parent
    if location.is_local and parent.exists() and not os.access(parent.url, os.W_OK):
        raise PermissionError(
            f"Cannot write {location}: it is drafted beside itself, and {parent} is read-only. "
            "Choose a new folder inside one that can be written to."
        )


def _check_not_mounted(location: Location) -> None:
    """Else the renaming would fail, after all the work. `os.path.ismount` misses bind mounts."""
    mounts = psutil.disk_partitions(all=True) if location.is_local and location.exists() else []
    if any(mount.mountpoint == location.url for mount in mounts):
        raise ValueError(
            f"Cannot write {location}: a finished draft cannot be moved onto a mount point. "
            f"Choose a folder inside it, such as {location / 'out'}."
        )


@contextmanager
def sole_writer(location: Location, *, wait: bool = True) -> Iterator[Location]:
    """Lock a store, clear up after killed writers, and yield the location to write through."""
    location = location.resolve()
    if location.permit is not None:
        yield location
        return
    _check_path(location)
    _check_room_beside(location)
    work = work_folder(location)
    try:
        with locked(work / _LOCKS, location, wait=wait) as location:
            _recover(location)
            try:
                yield location
            finally:
                with suppress(OSError, StoreError):  # What is left falls to the next writer.
                    if not _is_between_stores(location, read_mark(location)):
                        _discard_drafts(location)
    finally:
        for folder in (work / _LOCKS, work) if work.is_local else ():
            with suppress(OSError):
                os.rmdir(folder.url)


@contextmanager
def new_store(
    location: Location, kind: str, overwrite: bool = False, contents: dict[str, Any] | None = None
) -> Iterator[Location]:
    """Yield a folder to fill, which is the store at `location` if nothing is raised.

    If `contents` has "files", then only children of those names go with an unfinished store.
    """
    check_writable(location, kind, overwrite)
    mark = Mark(kind, FORMAT, uuid.uuid4().hex, complete=False, contents=contents or {})
    with sole_writer(location) as location, _full_disk_named(location):
        check_writable(location, kind, overwrite)  # Another writer may have finished meanwhile.
        _check_not_mounted(location)
        if _is_inner(location) or (not location.is_local and is_vacant(location)):
            with _filling(location, mark) as folder:
                yield folder
            return
        draft = _draft_of(location, mark)
        with _filling(draft, mark) as folder:
            yield folder
        check_writable(location, kind, overwrite)
        if location.is_local:
            (_move_in if location.is_empty_folder() else _swap_in)(draft, location)
        else:
            write_mark(location, replace(mark, contents=_BEING_REPLACED))
            _copy_in(draft, location)


def _full_disk_named(location: Location) -> AbstractContextManager[None]:
    return explained(location.url) if location.is_local else nullcontext()


def _is_inner(location: Location) -> bool:
    """A store inside one that is being filled, and so needs no draft of its own."""
    return location.permit is not None and location.permit.parent.parent != work_folder(location)


def _draft_of(location: Location, mark: Mark) -> Location:
    return work_folder(location) / _DRAFTS / f"{mark.write_id}.draft"


@contextmanager
def _filling(folder: Location, mark: Mark) -> Iterator[Location]:
    # A permit of their own lets the tasks of a failed write be stopped while the lock is kept.
    permit = Location(f"{folder.permit}.{mark.write_id[:8]}")
    permit.write_text("")
    interrupted = read_mark(folder)
    write_mark(folder, mark)
    if interrupted:
        _clear(folder, mark, interrupted.contents.get("files"))
    try:
        yield folder.under(permit)
    except Exception:
        with suppress(Exception):  # The first error is the one to report.
            permit.remove()
            finish_writes()
            if not folder.is_local:
                active_scheduler().on_each_process(finish_writes)
            _clear(folder, mark, mark.contents.get("files"))
            (folder / mark.file_name).remove()  # Last, as it says that the rest is ours.
        raise
    write_mark(folder, replace(mark, complete=True))


def _clear(folder: Location, mark: Mark, only: list[str] | None = None) -> None:
    """Remove all but the mark, or `only` these children; first the marks of the stores inside."""
    own = folder / mark.file_name
    if only is None and mark.kind in ZARR_KINDS:  # It can have a child for each bag.
        folder.remove(but=own)
        return
    for child in folder.children():
        if child != own and (only is None or child.name in only):
            for name in (MARK_FILE, ZARR_FILE) if child.is_folder() else ():
                (child / name).remove()
            child.remove()


def _move_in(draft: Location, location: Location) -> None:
    """The user's empty folder stays: it has its owner and mode, and a shell may stand in it."""
    for child in sorted(draft.children(), key=lambda each: each.name in (MARK_FILE, ZARR_FILE)):
        child.move_to(location / child.name)


def _swap_in(draft: Location, location: Location) -> None:
    previous = work_folder(location) / _PREVIOUS
    try:
        if location.exists():
            shutil.copymode(location.url, draft.url)
            location.move_to(previous)
        draft.move_to(location)
    finally:
        _settle_previous(location)


def _settle_previous(location: Location) -> None:
    """Bring the old store back if nothing has taken its place. Otherwise it is rubbish."""
    if (previous := work_folder(location) / _PREVIOUS).exists():
        if location.exists() and not location.is_empty_folder():
            _discard(previous)
        else:
            previous.move_to(location)


def _copy_in(draft: Location, location: Location) -> None:
    """This can be repeated. Metadata goes last, so that no inner store looks whole too soon."""
    if (mark := read_mark(draft)) is None or not mark.complete:
        return

    def turn(path: str) -> int:
        return path.count("/") if path.endswith((MARK_FILE, ZARR_FILE)) else 2**31

    def copy(path: str) -> None:
        (draft / path).copy_to(location / path)

    _clear(location, mark)
    paths = {draft.below(file).lstrip("/") for file in draft.files()} - {mark.file_name}
    with ThreadPoolExecutor(_COPIES_AT_ONCE) as pool:
        for _, together in groupby(sorted(paths, key=turn, reverse=True), turn):
            list(pool.map(copy, together))
    (location / mark.file_name).publish((draft / mark.file_name).read_bytes())


def _is_between_stores(location: Location, mark: Mark | None) -> bool:
    """Whether the only whole version of the store lies in its work folder."""
    if mark is None:
        return location.is_local and (work_folder(location) / _PREVIOUS).exists()
    return not mark.complete and mark.contents == _BEING_REPLACED


def _recover(location: Location) -> None:
    if location.is_local:
        _discard_drafts(location)  # First, lest a stalled writer move one in.
        _settle_previous(location)
        return
    if (mark := read_mark(location)) and _is_between_stores(location, mark):
        _copy_in(_draft_of(location, mark), location)
    _discard_drafts(location)


def _discard_drafts(location: Location) -> None:
    _discard(work_folder(location) / _DRAFTS)


def _discard(folder: Location) -> None:
    """A disk's folder loses its name first, so that half of it is never taken for a store."""
    if folder.is_local and folder.exists():
        rubbish = Location(f"{folder.permit}.rubbish", folder.permit)
        folder.move_to(rubbish)
        folder = rubbish
    folder.remove()
