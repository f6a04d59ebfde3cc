"""Which processes of a cluster may take part in a job."""

from collections.abc import Callable, Sequence
from typing import Any

import cloudpickle
from distributed import Client, Scheduler, SchedulerPlugin, WorkerPlugin
from distributed.comm import CommClosedError

from daskweak import __version__
from daskweak._locations import Location


def check_scheduler(client: Client) -> None:
    """It unpickles the task graphs, so it needs daskweak too."""
    if fault := client.run_on_scheduler(_inspection(())):
        raise ValueError(f"The scheduler {fault}")


def check_workers(client: Client, shared: Sequence[Location]) -> None:
    """Refuse the cluster for an unfit worker, and keep out those that come while `client` lives."""
    inspect = _inspection(shared)
    client.register_plugin(_Gate(client.id, _entry_test(inspect)))
    # A worker may vanish at any moment, and that is no fault of the job's.
    for address, fault in client.run(inspect, on_error="return").items():
        if isinstance(fault, str):
            raise ValueError(f"The worker {address} {fault}")
        if fault is not None and not isinstance(fault, CommClosedError):
            raise fault


def _inspection(shared: Sequence[Location]) -> Callable[[], str | None]:
    """A function that says what is wrong with the process it runs in.

    Being local, it is pickled by value, and so runs where daskweak is missing or different.
    """
    urls = [path.url for path in shared]

    def inspect() -> str | None:
        remedy = f"Install daskweak {__version__} there, as here."
        try:
            import daskweak
        except ImportError:
            return f"has no daskweak. {remedy}"
        if daskweak.__version__ != __version__:
            return f"has daskweak {daskweak.__version__}. {remedy}"
        from daskweak._locations import Location

        for path in map(Location, urls):
            advice = "Workers read the input and write the output, so they must all reach both."
            try:
                if not path.is_visible():
                    return f"cannot see {path}. {advice}"
            except PermissionError as error:
                return f"cannot see {path} ({error}). {advice}"
        return None

    return inspect


def _entry_test(inspect: Callable[[], str | None]) -> bytes:
    """A pickled worker plugin that an unfit worker cannot load, so that it fails to start.

    An error in a plugin's `setup` is only logged, and the worker would go on to take tasks.
    """

    def load() -> WorkerPlugin:
        if fault := inspect():
            raise RuntimeError(f"A running job refuses this worker: it {fault}")
        return WorkerPlugin()

    class EntryTest:
        def __reduce__(self) -> tuple[Any, ...]:
            return load, ()

    return cloudpickle.dumps(EntryTest())


class _Gate(SchedulerPlugin):
    """Hands the test to each new worker. It goes with its client, even one that was killed."""

    def __init__(self, client: str, test: bytes) -> None:
        self.name = f"daskweak-gate-{client}"
        self._client, self._test = client, test

    async def start(self, scheduler: Scheduler) -> None:
        scheduler.worker_plugins[self.name] = self._test

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        if client == self._client:
            del scheduler.worker_plugins[self.name]
            scheduler.remove_plugin(self.name)
