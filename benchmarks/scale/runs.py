"""Measuring jobs, in a process that has done nothing else."""

import gc
import multiprocessing
import tempfile
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from benchmarks.scale.hosts import HOSTS, Host, Snapshot
from benchmarks.scale.jobs import Job
from benchmarks.scale.stores import Stores

# Enough to compile and load the kernels, which would otherwise count against the smallest size.
_WARM_UP_ROWS = 20_000


@dataclass(frozen=True)
class Run:
    """One job on one store. Sizes are in bytes."""

    outcome: str  # the result's quality, or why the job was refused
    seconds: float
    cpu_seconds: float  # of all processes
    reads: float  # of the whole store
    client_peak: int
    worker_peak: int  # the higher one
    spilled: int
    restarts: int

    @staticmethod
    def between(before: Snapshot, after: Snapshot, store: Path, outcome: str) -> "Run":
        def spent(name: str) -> float:
            start, end = (
                sum(getattr(usage, name) for usage in [each.client, *each.workers])
                for each in (before, after)
            )
            return end - start

        stored = sum(file.stat().st_size for file in store.rglob("*"))
        return Run(
            outcome,
            after.seconds - before.seconds,
            spent("cpu_seconds"),
            spent("read_bytes") / stored,
            after.client.peak_bytes,
            max((worker.peak_bytes for worker in after.workers), default=0),
            int(spent("spilled_bytes")),
            after.restarts - before.restarts,
        )


def run(job: Job, store: Path, host: Host) -> Run:
    gc.collect()
    with tempfile.TemporaryDirectory() as folder:
        before = host.snapshot()
        try:
            judge = job.run(store, Path(folder) / "result.zarr")
        except ValueError as refusal:
            return Run.between(before, host.snapshot(), store, f"Refused: {refusal}")
        return Run.between(before, host.snapshot(), store, judge())


def _run_all(job: Job, stores: Sequence[Path], where: str, limit: int) -> list[Run]:
    with HOSTS[where](limit) as host:
        return [run(job, store, host) for store in stores]


def measure(job: Job, stores: Stores, sizes: Sequence[int], where: str, limit: int) -> list[Run]:
    """The job on a store of each size in turn, within `limit` bytes on the host named `where`."""
    paths = [job.store(stores, n_rows) for n_rows in (_WARM_UP_ROWS, *sizes)]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_all, job, paths, where, limit).result()[1:]
