"""Where task graphs run: on one of dask's local schedulers, or on a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

import dask
import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.task_spec import DataNode
from dask.typing import Key
from distributed import Client, Future, Variable, get_client, get_worker, wait
from distributed.client import FutureCancelledError
from distributed.system import MEMORY_LIMIT

from daskweak._engine import plugin
from daskweak._engine.config import size_setting
from daskweak._engine.progress import Progress
from daskweak._engine.session import current, logger

T = TypeVar("T")
Graph: TypeAlias = Mapping[Key, Any]

# Workers start to spill at 60% of their limit, and passes need room for their temporaries.
_BUDGET_SHARE = 0.5
_IDLE_PROCESS_BYTES = 350 * 2**20
_REDRAW_SECONDS = 0.2
_MAX_RESTARTS = 10


def _budget(memory_limits: Sequence[int]) -> int:
    if (chosen := size_setting("memory-budget")) is not None:
        return chosen
    return int(_BUDGET_SHARE * sum(max(limit - _IDLE_PROCESS_BYTES, 0) for limit in memory_limits))


class _Ticks(Callback):
    def __init__(self, progress: Progress, total: int) -> None:
        super().__init__()
        self._progress, self._total = progress, total

    def _posttask(self, key: Key, result: Any, graph: Graph, state: Any, worker: Any) -> None:
        self._progress.tasks(len(state["finished"]), self._total)


class Local:
    """Threads, processes or no parallelism at all. Held values stay in this process."""

    n_processes = 1

    def __init__(self, get: Callable[..., Any]) -> None:
        self._get = get

    @cached_property
    def budget(self) -> int:
        return _budget([MEMORY_LIMIT])

    def compute(self, graph: Graph, keys: Sequence[Key]) -> list[Any]:
        if len(graph) == 1:
            return [graph[keys[0]]({})]
        progress = current().progress
        if not progress.shown:
            return list(self._get(graph, list(keys)))
        callbacks = [*Callback.active, _Ticks(progress, len(graph))._callback]
        return list(self._get(graph, list(keys), callbacks=callbacks))

    def hold(self, graph: Graph, keys: Sequence[Key]) -> list[Any]:
        return [DataNode(None, value) for value in self.compute(graph, keys)]

    def detach(self, held: Sequence[Any]) -> list[Any]:
        return list(held)

    def on_each_process(self, function: Callable[..., None], *args: Any) -> None:
        function(*args)


def _republish(value: Any, name: str) -> None:
    """In a task: scatter `value`, which leaves it on this worker, and hand its future over."""
    client = get_client()
    [future] = client.scatter([value], hash=False)
    Variable(name, client=client).set(future)


class Cluster:
    """A `distributed` client. Held values are futures, which dask recomputes when it loses them."""

    def __init__(self, client: Client) -> None:
        self._client = client
        plugin.install(client)

    @cached_property
    def _memory_limits(self) -> list[int]:
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        return [worker["memory_limit"] or MEMORY_LIMIT for worker in workers]

    @property
    def n_processes(self) -> int:
        return max(len(self._memory_limits), 1)

    @property
    def budget(self) -> int:
        return _budget(self._memory_limits)

    def compute(self, graph: Graph, keys: Sequence[Key]) -> list[Any]:
        progress = current().progress
        if not progress.shown:
            with _submitting():
                return list(self._client.get(dict(graph), list(keys)))
        futures = self.hold(graph, keys)
        while (done := sum(future.done() for future in futures)) < len(futures):
            progress.tasks(done, len(futures))
            if any(future.status in ("error", "cancelled") for future in futures):
                break
            with suppress(TimeoutError):
                wait(futures, timeout=_REDRAW_SECONDS)
        progress.tasks(done, len(futures))
        return list(self._client.gather(futures))

    def hold(self, graph: Graph, keys: Sequence[Key]) -> list[Any]:
        with _submitting():
            futures = self._client.get(dict(graph), list(keys), sync=False)
        current().futures.update(futures)
        return list(futures)

    def detach(self, held: Sequence[Future]) -> list[Any]:
        names = [f"daskweak-{uuid4().hex}" for _ in held]
        variables = [Variable(name, client=self._client) for name in names]
        try:
            self._client.gather(self._client.map(_republish, held, names, pure=False))
            futures = [variable.get() for variable in variables]
        finally:
            for variable in variables:
                variable.delete()
        current().futures.update(futures)
        return futures

    def on_each_process(self, function: Callable[..., None], *args: Any) -> None:
        # Only used to clear up, where a worker or the scheduler being gone is as good.
        with suppress(OSError):
            self._client.run(function, *args, on_error="ignore")


@contextmanager
def _submitting() -> Iterator[None]:
    # In-memory input travels in the graph on purpose: the scheduler can then restore its blocks.
    large_graphs = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with dask.config.set(large_graphs), dask.annotate(**current().annotations):
        yield


Scheduler: TypeAlias = Local | Cluster


def _inside_task() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True


def local_scheduler() -> Local:
    """For rows that are already in this process, where a cluster's rounds would only cost time."""
    if _inside_task() or dask.config.get("scheduler", None) in (
        "sync",
        "synchronous",
        "single-threaded",
    ):
        return Local(dask.local.get_sync)
    return Local(dask.threaded.get)


def active_scheduler() -> Scheduler:
    """The active client, else the scheduler in `dask.config`, else threads."""
    get = get_scheduler() or dask.threaded.get
    client = getattr(get, "__self__", None)
    return Cluster(client) if isinstance(client, Client) else Local(get)


def restart_if_lost(solve: Callable[[], T]) -> T:
    """Run a solver whose state is detached, from its start again if a worker takes that with it."""
    for _ in range(_MAX_RESTARTS):
        try:
            return solve()
        except FutureCancelledError as error:
            if error.reason == "scheduler-connection-lost":
                raise
            logger.warning("A worker was lost with part of a solver's state; solving again.")
    return solve()
