"""Running graphs on one of dask's local schedulers."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import ceil
from typing import Any

import dask.threaded
from dask.callbacks import Callback
from dask.system import CPU_COUNT
from dask.task_spec import DataNode
from dask.typing import Key

from daskweak._engine.config import memory_budget, own_memory_limit
from daskweak._engine.progress import Progress
from daskweak._engine.session import current
from daskweak._types import TaskGraph

# So few blocks are small ones, for which waking the scheduler between tasks is a large cost.
_FEW_TASKS = 16


def _ticks(progress: Progress, total: int) -> tuple[Any, ...]:
    """dask's five callbacks, of which the fourth follows each task."""

    def tick(key: Key, result: Any, graph: TaskGraph, state: Any, worker: Any) -> None:
        progress.tasks(len(state["finished"]), total)

    return None, None, None, tick, None


class Local:
    """Threads, processes or no parallelism at all. Held values stay in this process."""

    n_processes = 1

    def __init__(self, get: Callable[..., Any]) -> None:
        self._get = get

    @cached_property
    def budget(self) -> int:
        return memory_budget([own_memory_limit()])

    def compute(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        if len(graph) == 1:
            return [graph[keys[0]]({})]
        options: dict[str, Any] = {}
        if self._get is dask.threaded.get and len(graph) == len(keys) <= _FEW_TASKS:
            # An equal share for each thread, handed over at once.
            options["chunksize"] = ceil(
                len(keys) / (dask.config.get("num_workers", None) or CPU_COUNT)
            )
        if (progress := current().progress).shown:
            options["callbacks"] = [*Callback.active, _ticks(progress, len(graph))]
        return list(self._get(graph, list(keys), **options))

    def hold(self, graph: TaskGraph, keys: Sequence[Key]) -> list[Any]:
        return [DataNode(None, value) for value in self.compute(graph, keys)]

    detach = hold

    def spread(self, held: Sequence[Any]) -> list[Any]:
        return list(held)

    def on_each_process(self, function: Callable[..., None], *args: Any) -> None:
        function(*args)
