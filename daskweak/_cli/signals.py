"""Ctrl-C and SIGTERM: one line, a code of their own, and no waiting for running tasks."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NoReturn

_SIGNALS = signal.SIGINT, signal.SIGTERM
_UNWIND_SECONDS, _LAST_WISH_SECONDS = 1.5, 0.5

_last_wishes: list[Callable[[], None]] = []
_ending = threading.Lock()


@contextmanager
def stoppable() -> Iterator[None]:
    """A signal raises KeyboardInterrupt, and the process ends when that gets here.

    Python runs no handler during a call into compiled code, and a library may swallow the
    exception or be slow to clear up. So a thread also hears the signal, and sets a time limit.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []

    def interrupt(number: int, _: Any) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    with ExitStack() as stack:
        ear, mouth = socket.socketpair()
        stack.enter_context(mouth).setblocking(False)
        threading.Thread(target=_watch, args=[ear], name="daskweak-signals", daemon=True).start()
        stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(mouth.fileno()))
        try:
            for number in _SIGNALS:
                stack.callback(signal.signal, number, signal.signal(number, interrupt))
            yield
        finally:
            if received:
                _end(received[0])


@contextmanager
def if_cut_short(wish: Callable[[], None]) -> Iterator[None]:
    """Call `wish` if the process has to end in here, for want of time to leave."""
    _last_wishes.append(wish)
    try:
        yield
    finally:
        _last_wishes.remove(wish)


def _watch(ear: socket.socket) -> None:
    with ear:
        while heard := ear.recv(1):
            if heard[0] in _SIGNALS:
                time.sleep(_UNWIND_SECONDS)
                _end(heard[0])


def _end(number: int) -> NoReturn:
    _ending.acquire()
    for wish in _last_wishes.copy():
        thread = threading.Thread(target=wish, daemon=True)
        thread.start()
        thread.join(_LAST_WISH_SECONDS)
    line = f"Stopped by {signal.Signals(number).name}. The same command resumes the job.\n"
    try:
        # Not through sys.stderr, whose lock the main thread may hold.
        os.write(2, f"\n{line}".encode() if sys.stderr.isatty() else line.encode())
    finally:
        os._exit(128 + number)  # An ordinary exit would wait for dask's threads.
