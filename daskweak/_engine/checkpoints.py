"""Resuming a fit: it runs again from its start, and finished passes are answered from a record.

A pass is filed under its *lineage*: a digest of the content of the input, and of every function and
argument between that and its result. So an answer can only be given to the very same question, in
whatever order or thread it is asked. A run that goes another way finds no answer, and computes.
"""

import os
import pickle
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from itertools import count
from typing import Any, TypeVar

import dask.array as da
from dask.utils import parse_bytes, parse_timedelta

from daskweak._engine import summaries
from daskweak._engine.config import logger, setting
from daskweak._engine.digests import content_digest, digest
from daskweak._engine.journal import Journal
from daskweak._locations import Location

T = TypeVar("T")

# Unseeded fits that are alike must still differ, also where their records are kept.
_finished: Counter[Location] = Counter()
_input_names: ContextVar[Iterator[str] | None] = ContextVar("daskweak.inputs", default=None)


class _Checkpoint:
    def __init__(self, root: Location, title: str, parameters: Any) -> None:
        self._root, self._title = root, title
        names = _input_names.get()
        self._input_name = names and next(names)
        self._identity = [import_module("daskweak").__version__, digest(parameters)]
        self._contents: dict[Hashable, tuple[Any, bytes | None]] = {}
        self._lock = threading.Lock()
        self._journal: Journal | None = None
        self._n_answered, self._is_announced = 0, False
        self.seed_numbers = count()

    @property
    def journal(self) -> Journal:
        """Named after the input seen so far too, so that folds don't clear each other's away."""
        with self._lock:
            if self._journal is None:
                name = digest(self._identity, [found for _, found in self._contents.values()])
                self._journal = Journal(
                    self._root / f"{self._title}-{(name or b'').hex()[:24]}",
                    parse_timedelta(setting("checkpoint-interval")),
                    parse_bytes(setting("checkpoint-size")),
                )
            return self._journal

    def content(self, array: Any) -> bytes | None:
        key = array.name if isinstance(array, da.Array) else id(array)
        if key in self._contents:
            return self._contents[key][1]
        name = None if self._contents else self._input_name  # X is the first array of a fit.
        found = content_digest(array, whole=name is None)
        found = found and digest(found, name)
        # Later arrays in memory are the fit's own, which it may drop or change.
        if self._journal is None or isinstance(array, da.Array):
            self._contents[key] = (array if isinstance(key, int) else None), found
        return found

    def answer(self, key: str, compute: Callable[[], T], is_pass: bool = True) -> T:
        if (data := self.journal.get(key)) is not None:
            with suppress(Exception):  # Bytes that are not ours can fail in any way.
                recorded: T = summaries.from_bytes(data)
                self._n_answered += is_pass
                return recorded
        if is_pass:
            self.announce()
        result = compute()
        with suppress(pickle.PicklingError):
            self.journal.put(key, summaries.to_bytes(result))
        return result

    def announce(self) -> None:
        if self._n_answered and not self._is_announced:
            self._is_announced = True
            message = "%s: resumed, with %d passes answered from the checkpoint in %s"
            logger.info(message, self._title, self._n_answered, self._root)

    def close(self, is_finished: bool) -> None:
        if self._journal is None:
            return
        self.announce()
        _finished[self._journal.folder] += is_finished and bool(setting("checkpoint-keep"))
        if is_finished and not setting("checkpoint-keep"):
            self._journal.remove()
        elif is_finished:
            self._journal.write()
        else:
            with suppress(OSError):  # It would hide why the fit has failed.
                self._journal.write()


_active: ContextVar[_Checkpoint | None] = ContextVar("daskweak.checkpoint", default=None)


def _writable(folder: Any) -> Location:
    if not isinstance(folder, str | os.PathLike | Location):
        raise ValueError(f"daskweak.checkpoint must be a folder's path or URL, not {folder!r}.")
    root = Location.of(folder)
    try:
        if root.is_local:
            root.make_folder()
    except OSError as error:
        raise ValueError(f"daskweak.checkpoint must be a folder, but: {error}") from error
    return root


@contextmanager
def checkpointed(title: str, parameters: Any = None) -> Iterator[None]:
    """Record the passes of a fit, if `dask.config` asks for it. A fit inside another joins it."""
    if not (folder := setting("checkpoint")) or _active.get() is not None:
        yield
        return
    checkpoint, is_finished = _Checkpoint(_writable(folder), title, parameters), False
    token = _active.set(checkpoint)
    try:
        yield
        is_finished = True
    finally:
        _active.reset(token)
        checkpoint.close(is_finished)


@contextmanager
def named_input(name: str) -> Iterator[None]:
    """The caller's word that, under this name, the first fit always has the same X, and so on.

    That saves each fit the pass that compares X; only its first rows are. y and weights still are.
    """
    token = _input_names.set(f"{name}, fit {number}" for number in count())
    try:
        yield
    finally:
        _input_names.reset(token)


def lineage_of(*arrays: Any) -> bytes | None:
    """The content of some input, which takes a pass. None where nothing is being recorded."""
    if (checkpoint := _active.get()) is None:
        return None
    found = [b"" if array is None else checkpoint.content(array) for array in arrays]
    return None if None in found else digest(found)


def descent(lineage: bytes | None, *steps: Any) -> bytes | None:
    """The lineage of what `steps` make of values of this one."""
    return None if lineage is None or _active.get() is None else digest(lineage, *steps)


def recorded(lineage: bytes | None, compute: Callable[[], T]) -> T:
    """The result of a pass: from the record if it is there, else computed and put there."""
    if lineage is None or (checkpoint := _active.get()) is None:
        return compute()
    return checkpoint.answer(lineage.hex(), compute)


def recorded_seed(fresh: int) -> int:
    """The seed that the interrupted run drew at this point, else `fresh`."""
    if (checkpoint := _active.get()) is None:
        return fresh
    key = f"seed-{_finished[checkpoint.journal.folder]}-{next(checkpoint.seed_numbers)}"
    return checkpoint.answer(key, lambda: fresh, is_pass=False)
