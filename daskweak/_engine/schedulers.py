"""Where task graphs run: on one of dask's local schedulers, or on a cluster."""

from collections.abc import Callable, Iterable
from typing import TypeAlias, TypeVar

import dask
import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.task_spec import Task
from distributed import Client, get_worker

from daskweak._engine.cluster import Cluster
from daskweak._engine.config import logger
from daskweak._engine.detaching import WorkerLostError
from daskweak._engine.local import Local
from daskweak._engine.session import current, is_in_session, session

T = TypeVar("T")
Scheduler: TypeAlias = Local | Cluster

_SERIAL = ("sync", "synchronous", "single-threaded")
_MAX_RESTARTS = 10


def is_inside_task() -> bool:
    try:
        get_worker()
    except ValueError:
        return False
    return True


def local_scheduler() -> Local:
    """For rows that are already in this process, where a cluster's rounds would only cost time."""
    serial = is_inside_task() or dask.config.get("scheduler", None) in _SERIAL
    return Local(dask.local.get_sync if serial else dask.threaded.get)


def concurrently(jobs: Iterable[Callable[[], T]]) -> list[T]:
    """The results of independent jobs on the client's own data, run on all of its cores."""
    tasks = [Task(f"daskweak-job-{i}", job) for i, job in enumerate(jobs)]
    return local_scheduler().compute({task.key: task for task in tasks}, [t.key for t in tasks])


def active_scheduler() -> Scheduler:
    """The active client, else the scheduler in `dask.config`, else threads."""
    get = get_scheduler() or dask.threaded.get
    client = getattr(get, "__self__", None)
    if not isinstance(client, Client):
        return Local(get)
    clusters: dict[Client, Cluster] = current().clusters
    if client not in clusters:
        clusters[client] = Cluster(client)
    return clusters[client]


def restart_if_lost(title: str, fit: Callable[[], T]) -> T:
    """Run `fit` as a session, from its start again if a lost worker held detached values."""
    if is_in_session():  # What was lost may be the outer fit's.
        return fit()
    with session(title):
        for _ in range(_MAX_RESTARTS):
            try:
                return fit()
            except WorkerLostError:
                logger.warning("A worker was lost with part of a solver's state; starting again.")
                current().release()
        raise WorkerLostError(
            f"{title} lost a worker, and its solver's state, {_MAX_RESTARTS} times. If the workers "
            "run out of memory, lower daskweak.memory-budget. If they are short-lived, choose "
            "the 'landmarks' graph, which keeps nothing on them that can't be computed again."
        )
