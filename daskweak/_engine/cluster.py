"""Running graphs on a `distributed` cluster."""

import asyncio
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import chain, count, cycle, islice
from typing import Any, NoReturn
from uuid import uuid4

import dask
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task
from dask.typing import Key
from distributed import Client, Future, rejoin, secede
from distributed.system import MEMORY_LIMIT

from daskweak._engine import cache, detaching, plugin
from daskweak._engine.config import logger, memory_budget
from daskweak._engine.detaching import WorkerLostError
from daskweak._engine.session import current, retrying
from daskweak._engine.tasks import same
from daskweak._types import TaskGraph

_REDRAW_SECONDS = 0.2
_PATIENCE_TICKS = 150

_config_lock = threading.Lock()


class Cluster:
    """A `distributed` client. Held values are futures, which dask recomputes when it loses them."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._require_connection()
        plugin.install(client)

    @cached_property
    def _first_workers(self) -> dict[str, Any]:
        """A fit plans by these, so that its course doesn't change as workers come and go."""
        while not (workers := self._client.scheduler_info(n_workers=-1)["workers"]):
            # Budgets need a worker to be there, and an adaptive cluster needs a task to start one.
            self._gather([self._client.submit(int, pure=False)])
        return dict(workers)

    @cached_property
    def _threads(self) -> dict[str, int]:
        return dict(self._client.nthreads())

    @property
    def n_processes(self) -> int:
        return len(self._first_workers)

    @property
    def budget(self) -> int:
        return memory_budget(self._limits)

    @property
    def memory_limit(self) -> int:
        """Of the smallest worker."""
        return min(self._limits)

    @property
    def _limits(self) -> list[int]:
        return [worker["memory_limit"] or MEMORY_LIMIT for worker in self._first_workers.values()]

    def compute(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        self._require_connection()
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
        threads = self._threads
        if len(graph) > len(keys) or len(keys) < 2 * sum(threads.values()):
            return None
        if not all(len(graph[key].dependencies) == 1 for key in keys):
            return None
        sources = [next(iter(graph[key].dependencies)) for key in keys]
        held = {future.key: future for future in current().futures}
        if not held.keys() >= set(sources):
            return None
        holders = self._client.who_has([held[source] for source in sources])
        by_worker = defaultdict(list)
        for key, source in zip(keys, sources, strict=True):
            by_worker[min(holders[source], default="")].append(key)
        if not by_worker.keys() <= threads.keys():
            vars(self).pop("_threads", None)
            return None
        return [
            own[thread :: threads[address]]
            for address, own in by_worker.items()
            for thread in range(min(threads[address], len(own)))
        ]

    def _compute(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        return self._gather(self.hold(graph, keys))

    def _gather(self, futures: list[Future]) -> list[Any]:
        self._wait(futures)
        return list(self._client.gather(futures))

    def _wait(self, futures: list[Future], meanwhile: Callable[[], None] = lambda: None) -> None:
        """Raises what the first of them to fail has raised."""
        progress, ticks = current().progress, count(1)
        with _off_the_pool():
            while True:
                self._require_connection()
                pending = [future for future in futures if future.status != "finished"]
                progress.tasks(len(futures) - len(pending), len(futures))
                if not pending:
                    return
                if failed := [each for each in pending if each.status in ("error", "cancelled")]:
                    _raise_cause(failed[0])
                if not self._client.sync(_ends_soon, pending[-1]):
                    self._require_connection()
                    meanwhile()
                    if next(ticks) % _PATIENCE_TICKS == 0 and not self._client.nthreads():
                        logger.warning("The cluster has no workers; waiting for one to join.")

    def _require_connection(self) -> None:
        """dask would spend half a minute on reconnecting, with nothing left to come back to."""
        if self._client.status != "running":
            raise ConnectionError(
                "The connection to dask's scheduler was lost, and the fit's tasks with it. "
                "Connect a new Client; with daskweak.checkpoint set, the fit then resumes."
            )

    def hold(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        self._require_connection()
        with _submitting():
            futures = self._client.get(_wrapped(graph), list(keys), sync=False)
        current().futures.update(futures)
        return list(futures)

    def detach(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        owner, tasks = uuid4().hex, dict(graph)
        for i, key in enumerate(keys):
            tasks[key] = Task(key, detaching.set_aside, graph[key], owner, i)
        try:
            addresses = self.compute(tasks, keys)
            return self._hold_at(addresses, detaching.claim, [(owner, i) for i in range(len(keys))])
        except BaseException:
            self.on_each_process(cache.clear, owner)
            raise

    def spread(self, held: Sequence[Future]) -> list[Any]:
        """The same values, dealt out to all workers by their threads."""
        seats = sorted((i, address) for address, n in self._threads.items() for i in range(n))
        addresses = [address for _, address in islice(cycle(seats), len(held))]
        if len(set(addresses)) > 1:
            with suppress(WorkerLostError):
                return self._hold_at(addresses, same, [(future,) for future in held])
        return list(held)

    def _hold_at(
        self, addresses: list[str], function: Callable[..., Any], calls: list[tuple[Any, ...]]
    ) -> list[Future]:
        """Run each call on its own worker, and afterwards, if it is lost, on any."""

        def require_workers() -> None:
            if not set(addresses) <= self._client.nthreads().keys():
                raise WorkerLostError

        name = f"daskweak-{function.__name__.strip('_')}-{uuid4().hex}"
        graph: dict[Key, Task] = {
            (name, i): Task((name, i), function, *args) for i, args in enumerate(calls)
        }
        places = {key: [address] for key, address in zip(graph, addresses, strict=True)}
        with dask.annotate(workers=places.get):
            futures = self.hold(graph, list(graph))
        self._wait(futures, meanwhile=require_workers)
        # allow_other_workers won't do: once all workers are lost, dask leaves such a task waiting.
        unbound: dict[Key, list[str]] = {key: [] for key in graph}
        self._client.sync(self._client.scheduler.set_restrictions, worker=unbound)
        require_workers()
        return futures

    def on_each_process(self, function: Callable[..., None], *args: Any) -> None:
        # Only used to clear up, where a worker or the scheduler being gone is as good.
        with suppress(OSError):
            self._require_connection()
            self._client.run(function, *args, on_error="ignore")


async def _ends_soon(future: Future) -> bool:
    """A timeout raised in the fit's thread would keep its frames, and so its blocks, in a cycle."""
    ending = asyncio.ensure_future(future.exception(asynchronous=True))
    done, _ = await asyncio.wait([ending], timeout=_REDRAW_SECONDS)
    ending.cancel()
    return bool(done)


def _raise_cause(failed: Future) -> NoReturn:
    """dask forgets an error with the task that raised it, but has told the futures of that time."""
    for future in (failed, *(held for held in current().futures if held.status == "error")):
        if future.cancelled() or future.exception() is not None:
            future.result()
    raise WorkerLostError("A task has failed, and dask has lost its cause. See the workers' logs.")


def _wrapped(graph: TaskGraph) -> HighLevelGraph:
    """A plain dict would be hashed, data and all, for a name that nothing here needs."""
    return HighLevelGraph({"daskweak": dict(graph)}, {"daskweak": set()})


@contextmanager
def _submitting() -> Iterator[None]:
    # In-memory input travels in the graph on purpose: the scheduler can then restore its blocks.
    large_graphs = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
    with (
        _config_lock,
        dask.config.set(large_graphs),
        dask.annotate(**current().annotations),
        retrying(),
    ):
        yield


@contextmanager
def _off_the_pool() -> Iterator[None]:
    """A fit inside a task gives up its worker's thread while it waits, or all could be waiting."""
    with ExitStack() as stack:
        with suppress(ValueError, KeyError, AttributeError):  # Not in a task, or seceded already.
            secede()
            stack.callback(rejoin)
        yield
