"""Where a job runs, and what its processes used. The figures come from Linux's /proc."""

import resource
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import psutil
from distributed import Client, LocalCluster, SchedulerPlugin, Worker


class Usage(NamedTuple):
    """One process's totals since it started, and its peak since it was last asked."""

    cpu_seconds: float
    read_bytes: int
    spilled_bytes: int
    peak_bytes: int


def _usage(dask_worker: Worker | None = None) -> Usage:
    status = Path("/proc/self/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    Path("/proc/self/clear_refs").write_text("5")  # Resets that peak.
    spills = getattr(dask_worker and dask_worker.data, "cumulative_metrics", {})
    read = psutil.Process().io_counters().read_chars
    return Usage(time.process_time(), read, int(spills.get(("disk-write", "bytes"), 0)), peak)


class _Departures(SchedulerPlugin):
    count = 0

    def remove_worker(self, *args: Any, **kwargs: Any) -> None:
        self.count += 1


class Snapshot(NamedTuple):
    seconds: float
    restarts: int
    client: Usage
    workers: list[Usage]


@dataclass(frozen=True)
class Host:
    client: Client | None
    departures: _Departures

    def snapshot(self) -> Snapshot:
        workers = list(self.client.run(_usage).values()) if self.client else []
        return Snapshot(time.perf_counter(), self.departures.count, _usage(), workers)


@contextmanager
def cluster(limit: int) -> Iterator[Host]:
    """Two worker processes that share that much memory. Their scheduler is in this process."""
    options: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "memory_limit": limit // 2,
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
        Client(workers) as client,
    ):
        workers.scheduler.add_plugin(departures := _Departures())
        yield Host(client, departures)


@contextmanager
def process(limit: int) -> Iterator[Host]:
    """This process's threads, for good under a cap beyond which allocations fail: `ulimit -d`."""
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    yield Host(None, _Departures())


HOSTS = {"cluster": cluster, "process": process}
