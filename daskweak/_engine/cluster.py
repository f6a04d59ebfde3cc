"""Running graphs on a `distributed` cluster."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain
from typing import Any
from uuid import uuid4

import dask
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task
from dask.typing import Key
from distributed import Client, Future, Variable, get_client, wait
from distributed.client import FuturesCancelledError
from distributed.system import MEMORY_LIMIT

from daskweak._engine import plugin
from daskweak._engine.config import memory_budget
from daskweak._engine.session import current
from daskweak._types import TaskGraph

_REDRAW_SECONDS = 0.2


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
    def _workers(self) -> dict[str, Any]:
        # Budgets need a worker to be there, and an adaptive cluster needs a task to start one.
        if not self._client.nthreads():
            self._client.submit(int, pure=False).result()
        return dict(self._client.scheduler_info(n_workers=-1)["workers"])

    @property
    def n_processes(self) -> int:
        return max(len(self._workers), 1)

    @property
    def budget(self) -> int:
        return memory_budget(
            [worker["memory_limit"] or MEMORY_LIMIT for worker in self._workers.values()]
        )

    def compute(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        packs = self._packs(graph, keys)
        if packs is None:
            return self._compute(graph, keys)
        packed = {pack[0]: List(*(graph[key] for key in pack)) for pack in packs}
        results = self._compute(
            {key: Task(key, list, tasks) for key, tasks in packed.items()}, list(packed)
        )
        by_key = dict(zip(chain(*packs), chain(*results), strict=True))
        return [by_key[key] for key in keys]

    def _packs(self, graph: TaskGraph, keys: Sequence[Key]) -> list[list[Key]] | None:
        """A pass over a few held blocks costs mostly its tasks, so give each thread just one."""
        threads = {address: worker["nthreads"] for address, worker in self._workers.items()}
        if len(graph) > len(keys) or len(keys) < 2 * sum(threads.values()):
            return None
        if not all(len(graph[key].dependencies) == 1 for key in keys):
            return None
        sources = [next(iter(graph[key].dependencies)) for key in keys]
        holders = self._client.who_has([Future(source, self._client) for source in sources])
        by_worker = defaultdict(list)
        for key, source in zip(keys, sources, strict=True):
            by_worker[min(holders[source], default="")].append(key)
        if not by_worker.keys() <= threads.keys():
            return None
        return [
            own[thread :: threads[address]]
            for address, own in by_worker.items()
            for thread in range(min(threads[address], len(own)))
        ]

    def _compute(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        progress = current().progress
        if not progress.shown:
            with _submitting():
                return list(self._client.get(_wrapped(graph), list(keys)))
        futures = self.hold(graph, keys)
        while (done := sum(future.done() for future in futures)) < len(futures):
            progress.tasks(done, len(futures))
            if any(future.status in ("error", "cancelled") for future in futures):
                break
            with suppress(TimeoutError, FuturesCancelledError):  # `gather` reports the cause
                wait(futures, timeout=_REDRAW_SECONDS)
        progress.tasks(done, len(futures))
        return list(self._client.gather(futures))

    def hold(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        with _submitting():
            futures = self._client.get(_wrapped(graph), list(keys), sync=False)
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


def _wrapped(graph: TaskGraph) -> HighLevelGraph:
    """A plain dict would be hashed, data and all, for a name that nothing here needs."""
    return HighLevelGraph({"daskweak": dict(graph)}, {"daskweak": set()})


@contextmanager
def _submitting() -> Iterator[None]:
    # In-memory input travels in the graph on purpose: the scheduler can then restore its blocks.
    large_graphs = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with dask.config.set(large_graphs), dask.annotate(**current().annotations):
        yield
