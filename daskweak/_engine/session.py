"""What lasts as long as one fit: its progress bar, its memory budget and its clean-up."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import dask
from distributed import Client, Future, span

from daskweak._engine.progress import Progress
from daskweak._engine.threads import serial_blas

T = TypeVar("T")

_RETRIES = 2


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn about the user's own line, however deep in the package this is called."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("daskweak."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


@dataclass
class Session:
    progress: Progress
    annotations: dict[str, Any] = field(default_factory=dict)
    held_bytes: int = 0
    futures: WeakSet[Future] = field(default_factory=WeakSet)
    known: WeakKeyDictionary[Any, dict[Any, Any]] = field(default_factory=WeakKeyDictionary)
    clusters: dict[Client, Any] = field(default_factory=dict)

    def release(self) -> None:
        """Blocks are freed as they go out of scope, but a traceback keeps every scope alive."""
        for future in list(self.futures):
            future.release()
        self.known.clear()
        self.held_bytes = 0


_active: ContextVar[Session | None] = ContextVar("daskweak.session", default=None)


def current() -> Session:
    return _active.get() or Session(Progress(None))


def is_in_session() -> bool:
    return _active.get() is not None


def retrying() -> AbstractContextManager[None]:
    """Around a computation: a cluster tries a failed task again, since a read can fail once."""
    return dask.annotate(retries=dask.get_annotations().get("retries", _RETRIES))


def once(subject: object, question: Hashable, answer: Callable[[], T]) -> T:
    """`answer()`, remembered while `subject` lives, until the session ends.

    No longer, as held blocks don't survive a failed fit or a lost worker.
    """
    known = current().known.setdefault(subject, {})
    if question not in known:
        known[question] = answer()
    return known[question]


@contextmanager
def session(title: str) -> Iterator[None]:
    """Wrap the passes of one call, such as a fit. Inside another session this just joins it."""
    if is_in_session():
        yield
        return
    # Left open, the span would also annotate the lazy results that outlive it.
    with span(f"daskweak.{title}"):
        state = Session(Progress(title), {"span": dask.get_annotations()["span"]})
    with ExitStack() as stack:
        stack.callback(state.progress.close)
        stack.callback(state.known.clear)
        stack.callback(_active.reset, _active.set(state))
        stack.enter_context(serial_blas())
        try:
            yield
        except BaseException:
            state.release()
            raise
