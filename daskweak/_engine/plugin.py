"""What daskweak sets up on each worker of a cluster, present and future."""

import ctypes
import platform
from contextlib import ExitStack
from weakref import WeakSet

from distributed import Client, Worker, WorkerPlugin

from daskweak._engine import cache
from daskweak._engine.threads import serial_blas

_installed: WeakSet[Client] = WeakSet()

# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD.
_ALLOCATOR_SETTINGS = {-1: 2**24, -3: 2**22}


def _reuse_scratch() -> None:
    """dask's nanny has all freed memory returned at once, and each tile would fault its own in."""
    if platform.libc_ver()[0] == "glibc":
        for setting in _ALLOCATOR_SETTINGS.items():
            ctypes.CDLL(None).mallopt(*setting)


class Plugin(WorkerPlugin):
    """Imports the package ahead of the first task, holds BLAS to one thread, and clears up."""

    name = "daskweak"
    idempotent = True

    def setup(self, worker: Worker) -> None:
        if worker.nanny:
            _reuse_scratch()
        self._undo = ExitStack()
        self._undo.enter_context(serial_blas())
        self._undo.callback(cache.clear)

    def teardown(self, worker: Worker) -> None:
        self._undo.close()


def install(client: Client) -> None:
    if client not in _installed:
        client.register_plugin(Plugin())
        _installed.add(client)
