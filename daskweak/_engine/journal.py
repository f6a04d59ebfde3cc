"""A folder of answers by key, written now and then as a new zip file.

No file is ever changed, so processes can share a folder. A zip file has its index at the end and a
checksum for each entry, so one that was cut off or damaged is just answers that are not there.
"""

import io
import threading
import time
import zipfile
from contextlib import suppress
from uuid import uuid4

from dask.utils import format_bytes

from daskweak._engine.config import logger
from daskweak._locations import Location

_MOST_WAITING_BYTES = 32 * 2**20
_UNREADABLE = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile)


class Journal:
    """Writes at most once in `interval` seconds, and stops at `limit` bytes."""

    def __init__(self, folder: Location, interval: float, limit: int) -> None:
        self.folder, self._interval, self._limit = folder, interval, limit
        self._lock = threading.RLock()
        self._files: dict[str, Location] = {}
        self._opened: tuple[Location, zipfile.ZipFile] | None = None
        self._waiting: dict[str, bytes] = {}
        self._waiting_bytes = self._bytes = 0
        self._written_at, self._is_full = time.monotonic(), False
        found = folder.files()
        self._exists = bool(found)
        for file in found:
            with suppress(*_UNREADABLE), file.open() as stream, zipfile.ZipFile(stream) as archive:
                self._files.update(dict.fromkeys(archive.namelist(), file))
                self._bytes += sum(entry.file_size for entry in archive.infolist())

    def get(self, key: str) -> bytes | None:
        """What an earlier run wrote."""
        if (file := self._files.get(key)) is None:
            return None
        with self._lock, suppress(*_UNREADABLE):
            if self._opened is None or self._opened[0] != file:
                self._opened = file, zipfile.ZipFile(io.BytesIO(file.read_bytes()))
            return self._opened[1].read(key)
        return None

    def put(self, key: str, answer: bytes) -> None:
        with self._lock:
            if self._bytes + len(answer) > self._limit:
                if not self._is_full:
                    message = "The checkpoint has no more room in %s (daskweak.checkpoint-size)."
                    logger.warning(message, format_bytes(self._limit))
                self._is_full = True
            else:
                self._waiting[key] = answer
                self._waiting_bytes += len(answer)
                self._bytes += len(answer)
            is_due = time.monotonic() - self._written_at >= self._interval
            if is_due or self._waiting_bytes > _MOST_WAITING_BYTES:
                self.write()

    def write(self) -> None:
        with self._lock:
            waiting, self._waiting, self._waiting_bytes = self._waiting, {}, 0
            if not waiting:
                return
            content = io.BytesIO()
            with zipfile.ZipFile(content, "w") as archive:
                for key, answer in waiting.items():
                    archive.writestr(key, answer)
            self._exists = True
            file = self.folder / f"{time.time_ns()}-{uuid4().hex[:8]}.zip"
            with suppress(FileNotFoundError):  # The same fit has just finished in another process.
                file.write_bytes(content.getbuffer())
            self._written_at = time.monotonic()

    def remove(self) -> None:
        if self._exists:
            with suppress(OSError):  # Another process may be at it too.
                self.folder.remove()
