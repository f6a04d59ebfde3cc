"""A lock between processes on any machines, made of files in a folder that they all see.

A contender writes a lease and then lists the folder. It holds the lock if its lease is the only one
there, and otherwise withdraws it. The holder keeps changing a heartbeat file; a lease whose
heartbeat stands still is removed, with all else that its holder had in the folder. No two clocks
are compared, and the storage need only list what has been written.

The holder may have been merely stalled. So the lease is the `permit` of all that it writes.
"""

import json
import os
import random
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
from dask.utils import parse_timedelta

from daskweak._engine.config import logger, setting
from daskweak._engine.heartbeat import every
from daskweak._locations import Location

_BEATS_PER_TIMEOUT = 10
_LONGEST_PAUSE_SECONDS = 0.5
_OFFERS = 5


class Busy(OSError):
    """Another writer is at work."""


@contextmanager
def locked(folder: Location, subject: Location, *, wait: bool) -> Iterator[Location]:
    """Hold the lock on `subject`, and yield that with the lease as its permit.

    A living holder is waited for, or without `wait` refused. A dead one is always outwaited.
    """
    timeout = parse_timedelta(setting("lock-timeout"))
    lease = folder / f"{uuid4().hex}.lease"
    held = subject.under(lease)
    try:
        _acquire(lease, subject, timeout, wait)
        with every(timeout / _BEATS_PER_TIMEOUT, lambda: _beat(lease)), _blaming_loss(held):
            for file in folder.children():
                if not _is_lease(file) and not _belongs(file, lease):
                    file.remove()
            yield held
    finally:
        release(held)


@contextmanager
def _blaming_loss(held: Location) -> Iterator[None]:
    """To a writer whose files were cleared away, anything can go wrong. Name the real cause."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, ConnectionError):
            held.check_permit()
        raise


def release(location: Location) -> None:
    """Give up the lock that `location` is written under. If the storage fails, it runs out."""
    with suppress(OSError):
        if (lease := location.permit) is not None and lease.exists():
            own = [file for file in lease.parent.children() if _belongs(file, lease)]
            # The lease goes last: with it, the next holder starts to clear up.
            for file in sorted(own, key=_is_lease):
                file.remove()


def _is_lease(file: Location) -> bool:
    return file.name.endswith(".lease")


def _belongs(file: Location, lease: Location) -> bool:
    return file.name.startswith(lease.name)


def _heartbeat(lease: Location) -> Location:
    return Location(f"{lease}.beat")


def _pid_space() -> str:
    """Equal for processes that can look each other up. Two Pods may well have one host name."""
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id") as boot:
        return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    return socket.gethostname()


class _Rival:
    """Another's lease, as it has been watched."""

    def __init__(self, lease: Location, timeout: float) -> None:
        holder = {}
        with suppress(ValueError):  # A power cut can leave an empty file.
            holder = json.loads(lease.text_if_any() or "")
        self.lease, self.timeout = lease, holder.get("timeout", timeout)
        self._host, self._pid = holder.get("host"), holder.get("pid")
        self._is_neighbor = holder.get("pid_space") == _pid_space()
        self._beat, self._still_since = _heartbeat(lease).text_if_any(), time.monotonic()

    def has_beaten(self) -> bool:
        if (beat := _heartbeat(self.lease).text_if_any()) in (self._beat, None):
            return False
        self._beat, self._still_since = beat, time.monotonic()
        return True

    def is_dead(self) -> bool:
        is_gone = self._is_neighbor and not psutil.pid_exists(self._pid)
        return is_gone or time.monotonic() - self._still_since > self.timeout

    def __str__(self) -> str:
        return f"process {self._pid} on {self._host}"


def _acquire(lease: Location, subject: Location, timeout: float, wait: bool) -> None:
    def others() -> list[Location]:
        return [file for file in lease.parent.children() if _is_lease(file) and file != lease]

    process = {"host": socket.gethostname(), "pid": os.getpid(), "pid_space": _pid_space()}
    holder = json.dumps(process | {"timeout": timeout})
    rivals: dict[Location, _Rival] = {}
    pause, has_said = 0.01, False
    while True:
        if not (found := others()):
            _offer(lease, holder)
            if not (found := others()):
                return
            lease.remove()
        rivals = {each: rivals.get(each) or _Rival(each, timeout) for each in found}
        for rival in rivals.values():
            if rival.has_beaten():
                if not wait:
                    raise Busy(
                        f"Another run is writing {subject}: {rival}. "
                        "Wait for it or stop it, or choose another path."
                    )
            elif rival.is_dead():
                rival.lease.remove()
            elif pause == _LONGEST_PAUSE_SECONDS and not has_said:
                has_said = True
                message = "%s is locked by %s. If that has died, the lock is free within %g s."
                logger.info(message, subject, rival, rival.timeout)
        time.sleep(random.SystemRandom().uniform(0, pause))  # A seeded one would meet its twin.
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)


def _offer(lease: Location, holder: str) -> None:
    for _ in range(_OFFERS - 1):
        # On a disk, another writer can clear the folder away at this very moment.
        with suppress(FileNotFoundError, FileExistsError):
            lease.write_text(holder)
            return
    lease.write_text(holder)


def _beat(lease: Location) -> None:
    with suppress(OSError):  # The writer meets the same fault, and reports it.
        if lease.exists():
            _heartbeat(lease).write_text(uuid4().hex)
