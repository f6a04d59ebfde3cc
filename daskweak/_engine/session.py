"""What lasts as long as one fit: its progress bar, its memory budget and its clean-up."""

import inspect
import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakSet

import dask
from distributed import Future, span

from daskweak._engine.progress import Progress
from daskweak._engine.threads import serial_blas

logger = logging.getLogger("daskweak")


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


_active: ContextVar[Session | None] = ContextVar("daskweak.session", default=None)


def current() -> Session:
    return _active.get() or Session(Progress(None))


@contextmanager
def session(title: str) -> Iterator[None]:
    """Wrap the passes of one call, such as a fit. Inside another session this just joins it."""
    if _active.get() is not None:
        yield
        return
    # Left open, the span would also annotate the lazy results that outlive it.
    with span(f"daskweak.{title}"):
        state = Session(Progress(title), {"span": dask.get_annotations()["span"]})
    with ExitStack() as stack:
        stack.callback(state.progress.close)
        stack.callback(_active.reset, _active.set(state))
        stack.enter_context(serial_blas())
        try:
            yield
        except BaseException:
            # Blocks are freed as they go out of scope, but a traceback keeps every scope alive.
            for future in list(state.futures):
                future.release()
            raise
