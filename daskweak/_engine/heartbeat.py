"""A sign of life, given from a thread while the caller is busy."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def every(seconds: float, beat: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def keep_beating() -> None:
        while not ended.wait(seconds):
            beat()

    thread = threading.Thread(target=keep_beating, name="daskweak-heartbeat", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
